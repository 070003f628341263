#include "copy/driver.h"

#include "copy/job.h"
#include "copy/multiprocess_part.h"
#include "copy/part_coordinator.h"
#include "copy/publish_metadata.h"
#include "format/new_array.h"
#include "meaning/ome_parent.h"
#include "node/array_state.h"

namespace headrace::copying {
namespace {

Metadata single_array_metadata(const CopySource& source, const Node& destination,
                               const CopyOptions& options, Call& call) {
  if (destination.metadata) return *destination.metadata;
  const Format format = choose_format(options.layout.format, destination.store->name());
  if (const auto* array = std::get_if<Array>(&source)) {
    const SelectedRegion selected(array->state().region(), options.select);
    return copied_metadata(with_parent_image_dims(*array, options.layout, call),
                           selected.kept_axes(), selected.shape(), options.layout, format, call);
  }
  const View view = select(std::get<View>(source), options.select);
  return new_metadata({.shape = view.shape, .type = view.type, .layout = options.layout}, format,
                      call);
}

CopySpec describe_single_array(const CopySource& source, const Node& destination,
                               const CopyOptions& options, Call& call) {
  CopySpec spec = {.source = "an array in memory"};
  NewArray array = {.source = View(),
                    .select = options.select,
                    .metadata = std::make_shared<Metadata>(
                        single_array_metadata(source, destination, options, call))};
  DataType type;
  if (const auto* stored = std::get_if<Array>(&source)) {
    array.source = *stored;
    type = stored->type();
    spec.source_store = stored->state().store;
    spec.source = spec.source_store->name();
  } else {
    array.source = std::get<View>(source);
    type = std::get<View>(source).type;
  }
  const Shape shape = copied_shape(array);
  const SelectedRegion target(ArrayRegion(*destination.store, *array.metadata),
                              options.at.value_or(Shape(shape.size())), shape);
  require_same_values(type, shape, target);
  spec.arrays.push_back(std::move(array));
  return spec;
}

WriterCount writer_count(const CopyOptions& options) {
  return options.part ? WriterCount::many : WriterCount::one;
}

// Returns all the tasks of a copy that is not in parts, and reserves the memory for them.
TaskList reserve_all_tasks(Context& context) {
  TaskList list = source_tasks(context.spec(), Part(), context.options().at);
  std::ranges::move(pyramid_tasks(context.spec()), std::back_inserter(list.tasks));
  context.reserve(list);
  return list;
}

}  // namespace

CopySpec describe(const CopySource& source, const Node& destination, const CopyOptions& options,
                  Call& call) {
  if (std::holds_alternative<Group>(source) || options.pyramid) {
    return build_copy_spec(source, destination.store->name(), options, call);
  }
  return describe_single_array(source, destination, options, call);
}

Stats run(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, writer_count(options), call);
  if (options.part) return run_part(context, *options.part);

  Job job(context, reserve_all_tasks(context));
  Sink& sink = context.sink();
  sink.prepare(job.intent());
  context.jobs().admit();
  job.require_safe_merges();

  sink.begin(context.jobs().limits().sync());
  context.mark_n5_container();
  if (call.options().log) call.log(LogLevel::debug, to_string(job.plan(sink.finished_earlier())));
  job.note_resuming(sink.finished_earlier());
  job.write(sink.journal());

  Sink::FinalSteps steps;
  if (options.verify) {
    steps.verify = [&](const auto& locator) { job.verify(sink.journal(), locator); };
  }
  steps.publish = [&](Journal& journal) { publish(context, journal); };
  sink.complete(steps);
  return context.jobs().monitor().stats();
}

Plan plan(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
          const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, writer_count(options), call);
  if (options.part) return plan_part(context, *options.part);

  const Job job(context, reserve_all_tasks(context));
  context.sink().prepare(job.intent());
  return job.plan(context.sink().dry_run());
}

Parts prepare_parts(const CopySpec& spec, const Location& destination, std::shared_ptr<Store> store,
                    const CopyOptions& options, Call& call) {
  Context context(spec, destination, std::move(store), options, WriterCount::many, call);
  const Parts parts = choose_parts(spec, options.at);
  if (!options.at) PartCoordinator(context, parts.count).prepare();
  return parts;
}

}  // namespace headrace::copying
