#include "ops/copy_job.h"

#include "format/new_array.h"
#include "format/node.h"
#include "headrace/text.h"
#include "ops/array_state.h"
#include "ops/design/lone_level.h"
#include "ops/group/ancestry.h"
#include "ops/identity.h"
#include "ops/npy_output.h"
#include "ops/overlap.h"
#include "ops/plan_report.h"
#include "store/open_store.h"

namespace headrace {

CopyJob::CopyJob(const CopySource& source, const Location& destination, Node found,
                 const CopyOptions& options, Call& call)
    : location_(destination),
      existing_(std::move(found)),
      store_(*existing_.store),
      options_(options),
      call_(call),
      ration_(call, "copy", folder_near(existing_)),
      intent_{.job = {.at = options.at}, .creates = !options.at, .overwrite = options.overwrite} {
  if (const auto* array = std::get_if<Array>(&source)) {
    from_array(*array);
  } else {
    from_memory(std::get<View>(source));
  }
  const Region& region = target_->region;
  JournalRecord& job = intent_.job;
  job.job = identity_of(job.job + describe(region));
  job.target_version = identity_of(layout_text(metadata_));
  output_ = metadata_.format == Format::npy
                ? npy_output(location_, region, origin_->fill(), intent_, call_)
                : chunked_output(region, intent_, call_);
  if (region.all().empty()) return;
  transfer_ =
      std::make_unique<Transfer>(*origin_, output_->target(), ration_, output_->needs().memory);
  if (options.verify) comparison_ = std::make_unique<Comparison>(*origin_, *target_, ration_);
}

void CopyJob::from_array(const Array& array) {
  const Array::State& state = array.state();
  require_apart(*state.store, store_, options_.overwrite);
  Selected source(state.region(), options_.select);
  choose_target(array.type(), source.shape(), [&](Format format) {
    return copied_metadata(with_image_axes(array, options_.layout, call_), source.kept_axes(),
                           source.shape(), options_.layout, format, call_);
  });
  align(source, *target_);
  Survey found = survey_source(source.region, ration_.limit(), call_);
  if (needs_source_log(source.region, found)) {
    found.first_logged = 0;
    intent_.ask_source = [this](const IdSet& seen) {
      return ask_for_digest(*origin_->region(), &seen, 0, call_);
    };
  }
  origin_ = std::make_unique<Origin>(source.region, std::move(found), call_);
  intent_.spared = spared_folder(*state.store, store_);
  intent_.job.source = state.store->name();
  intent_.job.job = state.store->identity() + describe(source.region);
  intent_.job.source_version =
      identity_of(layout_text(state.metadata) + std::to_string(origin_->found().version));
}

void CopyJob::from_memory(const View& whole) {
  const View view = select(whole, options_.select);
  choose_target(view.type, view.shape, [&](Format format) {
    return new_metadata({.shape = view.shape, .type = view.type, .layout = options_.layout}, format,
                        call_);
  });
  origin_ = std::make_unique<Origin>(values_of(view, *target_), target_->region);
  intent_.job.source = "an array in memory";
  intent_.resumable = false;
}

void CopyJob::choose_target(const DataType& type, const Shape& shape,
                            FunctionRef<Metadata(Format)> make) {
  metadata_ = existing_.metadata ? *existing_.metadata
                                 : make(choose_format(options_.layout.format, store_.name()));
  target_ = std::make_unique<Selected>(Region(store_, metadata_),
                                       options_.at.value_or(Shape(shape.size())), shape);
  require_same_values(type, shape, *target_);
}

Plan CopyJob::plan() const {
  Plan plan = {.source = intent_.job.source,
               .destination = store_.name(),
               .bytes = target_->region.all().volume() * metadata_.type.size,
               .minimum_memory = ration_.minimum(),
               .memory_limit = ration_.limit(),
               .objects = static_cast<std::uint64_t>(output_->objects()),
               .objects_done = static_cast<std::uint64_t>(output_->finished_earlier())};
  show_layout(metadata_, target_->shape(), plan);
  if (!transfer_) return plan;
  show_method(transfer_->schedule(), output_->region(), target_->kept_axes(), plan);
  add_costs(transfer_->schedule(), ration_.baseline(), plan);
  if (comparison_) add_memory(comparison_->schedule(), ration_.baseline(), plan);
  plan.scratch += output_->needs().scratch;
  return plan;
}

Stats CopyJob::run() {
  ration_.admit();
  if (transfer_) transfer_->require_safe();
  if (call_.options().log) call_.log(LogLevel::debug, to_string(plan()));
  if (intent_.creates && metadata_.format == Format::n5)
    mark_n5_root(location_, ration_.sync(), call_);
  output_->begin(ration_.sync());
  note_resuming(output_->finished_earlier(), output_->objects(), call_);
  if (transfer_) transfer_->run("copying", output_->journal());
  if (const Region* source = origin_->region()) {
    require_unchanged(*source, origin_->found(), output_->journal(), call_);
    require_unchanged(intent_, output_->journal());
  }
  const auto check = [&](const Metadata& written) { check_result(written); };
  output_->complete(comparison_ ? std::optional<Output::Check>(Output::Check(check))
                                : std::nullopt);
  Stats stats = ration_.stats();
  if (metadata_.format == Format::npy) stats.objects_written = 1;
  return stats;
}

void CopyJob::check_result(const Metadata& written) {
  Journal* const journal = output_->journal();
  if (journal != nullptr && journal->due()) journal->save(call_);
  // A new file can be read only now, by the grid that was planned for.
  if (written.grid.shape != metadata_.grid.shape || written.type != metadata_.type ||
      written.order != metadata_.order || written.swapped != metadata_.swapped) {
    fail(ErrorKind::changed, "{}: was replaced before it could be verified", store_.name());
  }
  metadata_.locator = written.locator;
  comparison_->require_equal(journal);
}

}  // namespace headrace
