#include "ops/dataset/dataset_copy.h"

#include "format/new_array.h"
#include "ops/array_state.h"
#include "ops/dataset/part_copy.h"
#include "ops/dataset/publish.h"
#include "ops/dataset/yard.h"
#include "ops/design/lone_level.h"

namespace headrace {
namespace {

constexpr std::int64_t kMostParts = 1'000'000'000;

void check_part(Part part) {
  if (part.count < 1 || part.count > kMostParts) {
    fail(ErrorKind::invalid_argument, "a job has from 1 to {} parts, not {}", kMostParts,
         part.count);
  }
  if (part.index < 0 || part.index >= part.count) {
    fail(ErrorKind::invalid_argument, "the parts of {0} are 0 to {1}, so there is no {2}/{0}",
         part.count, part.count - 1, part.index);
  }
}

Share work_of(Yard& yard) {
  const Site& site = yard.site();
  const CopyOptions& options = site.options;
  if (options.part) check_part(*options.part);
  if (options.part && options.overwrite) {
    fail(ErrorKind::invalid_argument,
         "a part cannot use {}, since it would remove the other parts' work. Remove the "
         "destination first.",
         overwrite_option(site.ration.call()));
  }
  Share share = share_of(site.blueprint, options.part.value_or(Part()), options.at);
  if (!options.part)
    std::ranges::move(later_levels(site.blueprint), std::back_inserter(share.lots));
  yard.expect(share);
  return share;
}

Metadata lone_metadata(const CopySource& source, const Node& destination,
                       const CopyOptions& options, Call& call) {
  if (destination.metadata) return *destination.metadata;
  const Format format = choose_format(options.layout.format, destination.store->name());
  if (const auto* array = std::get_if<Array>(&source)) {
    const Selected selected(array->state().region(), options.select);
    return copied_metadata(with_image_axes(*array, options.layout, call), selected.kept_axes(),
                           selected.shape(), options.layout, format, call);
  }
  const View view = select(std::get<View>(source), options.select);
  return new_metadata({.shape = view.shape, .type = view.type, .layout = options.layout}, format,
                      call);
}

}  // namespace

Blueprint blueprint_for(const CopySource& source, const Node& destination,
                        const CopyOptions& options, Call& call) {
  if (std::holds_alternative<Group>(source) || options.pyramid) {
    return design_copy(source, destination.store->name(), options, call);
  }
  NewArray array = {
      .source = View(),
      .select = options.select,
      .metadata = std::make_shared<Metadata>(lone_metadata(source, destination, options, call))};
  if (array.metadata->format == Format::npy) {
    fail(ErrorKind::unsupported, "{}: a .npy file cannot be written in parts. Use Zarr.",
         destination.store->name());
  }
  Blueprint blueprint = {.source = "an array in memory"};
  DataType type;
  if (const auto* stored = std::get_if<Array>(&source)) {
    array.source = *stored;
    type = stored->type();
    blueprint.source_store = stored->state().store;
    blueprint.source = blueprint.source_store->name();
  } else {
    array.source = std::get<View>(source);
    type = std::get<View>(source).type;
  }
  const Shape shape = copied_shape(array);
  require_same_values(type, shape,
                      Selected(Region(*destination.store, *array.metadata),
                               options.at.value_or(Shape(shape.size())), shape));
  blueprint.arrays.push_back(std::move(array));
  return blueprint;
}

Stats copy_dataset(const Blueprint& blueprint, const Location& destination,
                   const CopyOptions& options, Call& call, const Amend& amend,
                   std::shared_ptr<Store> store) {
  Yard yard(blueprint, destination, options, call, std::move(store));
  const Site& site = yard.site();
  if (options.part) {
    PartCopy(site, work_of(yard), *options.part).run([&] { yard.make_surroundings(); });
    return site.ration.stats();
  }
  Consignment all(site, work_of(yard));
  site.ration.admit();
  const std::int64_t finished = examine(site.store, all.intent(), call).record.finished;
  if (call.options().log)
    call.log(LogLevel::debug, to_string(yard.completed(all.plan(), finished)));
  yard.make_surroundings();
  Destination taken(site.store, all.intent(), site.ration.sync(), call);
  note_resuming(taken.finished_earlier(), all.intent().job.objects, call);
  all.write(taken.journal());
  publish(site, taken.journal(), amend);
  taken.complete(nullptr);
  return site.ration.stats();
}

Plan plan_dataset(const Blueprint& blueprint, const Location& destination,
                  const CopyOptions& options, Call& call) {
  Yard yard(blueprint, destination, options, call);
  const Site& site = yard.site();
  if (options.part) {
    const PartCopy part(site, work_of(yard), *options.part);
    return yard.completed(part.own().plan(), part.finished_earlier());
  }
  const Consignment all(site, work_of(yard));
  return yard.completed(all.plan(), examine(site.store, all.intent(), call).record.finished);
}

Parts prepare_dataset(const Blueprint& blueprint, const Location& destination,
                      const CopyOptions& options, Call& call) {
  const Yard yard(blueprint, destination, options, call);
  const Parts parts = suitable_parts(blueprint, options.at);
  if (options.at) return parts;
  const Site& site = yard.site();
  Meeting(site.store, dataset_intent(blueprint, site.store, options), parts.count,
          site.ration.sync(), call)
      .prepare();
  return parts;
}

}  // namespace headrace
