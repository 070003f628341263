#include "copy/job_identity.h"

#include <atomic>

#include "base/fingerprint.h"
#include "copy/runnable_task.h"
#include "headrace/text.h"
#include "node/array_state.h"
#include "node/overlap.h"
#include "runtime/parallel_for.h"
#include "view/computed_array.h"

namespace headrace::copying {
namespace {

// The region's start, step and count as text.
std::string region_text(const ArrayRegion& region) {
  return format_shape(region.window.start.to_shape()) +
         format_shape(region.window.step.to_shape()) + format_shape(region.count.to_shape());
}

void identify_one_task(Context& context, JournalRecord& record) {
  const RunnableTask whole(context, whole_array_task(context.spec(), 0));
  const ArrayRegion* const source = whole.source();
  const ArrayRegion& target = whole.target().region;
  const std::string from =
      source != nullptr ? source->store->identity() + region_text(*source) : "";
  record.job = identity_of(from + region_text(target));
  record.target_version = identity_of(layout_text(*target.metadata));
}

void identify_dataset(const Context& context, JournalRecord& record) {
  const CopySpec& spec = context.spec();
  std::uint64_t job = fingerprint(spec.source_store ? spec.source_store->identity() : "");
  std::uint64_t layout = 0;
  for (const NewArray& array : spec.arrays) {
    std::string text = array.path + format_shape(copied_shape(array));
    if (const auto* stored = std::get_if<Array>(&array.source)) {
      text += region_text(SelectedRegion(stored->state().region(), array.select).region);
    } else if (const auto* halving = std::get_if<Halving>(&array.source)) {
      text += format_shape(halving->factors.to_shape()) +
              std::to_string(static_cast<int>(halving->rule));
      // Levels that were made with other missing values hold other numbers, and must not be mixed.
      text += as_text(halving->missing);
      if (halving->as_unsigned) text += "unsigned";
    }
    job = fingerprint(text, job);
    layout = fingerprint(layout_text(*array.metadata), layout);
  }
  for (const SideFile& file : spec.files) job = fingerprint(file.key, job);
  record.job =
      identity_of(std::to_string(job) + format_shape(context.options().at.value_or(Shape())));
  record.target_version = identity_of(std::to_string(layout));
}

[[noreturn]] void fail_source_changed(const std::string& source, Journal* journal) {
  if (journal != nullptr) journal->forget_progress();
  fail(ErrorKind::changed,
       "{}: changed while it was being copied. Copy it again when nothing writes to it.", source);
}

}  // namespace

WriteIntent intent_of(Context& context) {
  const CopySpec& spec = context.spec();
  const CopyOptions& options = context.options();
  // A copy of values in memory cannot resume, since nothing shows that they are those of the last
  // run.
  const auto in_memory = [](const NewArray& array) {
    return std::holds_alternative<View>(array.source);
  };
  WriteIntent intent = {.job = {.source = spec.source, .at = options.at},
                        .creates = !options.at,
                        .resumable = std::ranges::none_of(spec.arrays, in_memory),
                        .overwrite = options.overwrite,
                        .in_parts = options.part.has_value(),
                        .appends = spec.append.has_value()};
  if (spec.source_store)
    intent.preserved_folder = preserved_staging_folder(*spec.source_store, context.store());
  intent.for_each_array = [&spec](FunctionRef<void(const Metadata&)> visit) {
    for (const NewArray& array : spec.arrays) visit(*rooted_metadata(array));
  };
  if (intent.creates && spec.source_store && reads_computed_values(*spec.source_store)) {
    // All such copies are one job, so that a new attempt replaces a failed one.
    intent.job.job = intent.job.target_version = identity_of("unfinished");
    intent.job.source = "values that a program supplies";
    intent.resumable = false;
  } else if (context.is_one_task()) {
    identify_one_task(context, intent.job);
  } else {
    identify_dataset(context, intent.job);
  }
  return intent;
}

ObjectListing list_source(const ArrayRegion& source, std::uint64_t memory_limit, Call& call) {
  const MetadataWatch* const watch = source.metadata->watch.get();
  if (watch != nullptr && !watch->checked_during(call)) source.require_current(call);
  ObjectListing listing = list_objects(source, /*details=*/true, memory_limit, call);
  listing.metadata_version = source.metadata_version();
  return listing;
}

bool needs_source_log(const ArrayRegion& source, const ObjectListing& listing) {
  return !listing.listed && !source.store->traits().immutable;
}

std::uint64_t source_fingerprint(const Context& context, const ArrayRegion& source,
                                 const ObjectListing& listing) {
  const std::string layout = layout_text(*source.metadata);
  return context.is_one_task() ? fingerprint(layout + std::to_string(listing.version))
                               : fingerprint(layout, listing.version);
}

std::string source_version(const Context& context, const TaskList& list,
                           std::span<const std::uint64_t> fingerprints) {
  if (context.is_one_task()) {
    const bool reads_store = !fingerprints.empty() && context.spec().source_store;
    return reads_store ? fmt::format("{:016x}", fingerprints.front()) : "";
  }
  std::uint64_t version = 0;
  for (const std::uint64_t each : fingerprints)
    version = fingerprint(std::to_string(each), version);
  for (const std::size_t index : list.files) {
    const SideFile& file = context.spec().files[index];
    version = fingerprint(fmt::format("{} {}", file.size, file.version), version);
  }
  return identity_of(std::to_string(version));
}

std::uint64_t layout_digest(const ArrayRegion& source) {
  return fingerprint(layout_text(*source.metadata)) *
         static_cast<std::uint64_t>(source.all().volume());
}

std::uint64_t file_digest(const SideFile& file) {
  return fingerprint(fmt::format("{} {} {}", file.key, file.size, file.version));
}

std::uint64_t current_source_digest(Context& context) {
  Call& call = context.call();
  const std::vector<Task> tasks = source_tasks(context.spec(), Part()).tasks;
  std::atomic<std::uint64_t> sum = 0;
  parallel_for(tasks.size(), context.jobs().sharing().width, call, [&](std::size_t index) {
    const RunnableTask task(context, tasks[index]);
    const ArrayRegion* const source = task.source();
    if (source == nullptr) return;
    const ObjectListing listing = list_objects(*source, /*details=*/true, 0, call);
    sum += layout_digest(*source);
    sum += needs_source_log(*source, listing) ? query_digest(*source, nullptr, 0, call)
                                              : listing.digest;
  });
  for (const SideFile& file : context.spec().files) sum += file_digest(file);
  return sum;
}

void require_unchanged(const ArrayRegion& source, const ObjectListing& listing, Journal* journal,
                       Call& call) {
  try {
    source.require_current(call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::changed && journal != nullptr) journal->forget_progress();
    throw;
  }
  if (listing.listed &&
      list_objects(source, /*details=*/true, 0, call).version != listing.version) {
    fail_source_changed(source.store->name(), journal);
  }
  // If the metadata was rewritten, the chunks may have been too, whatever their dates say.
  if (journal != nullptr && source.metadata_version() != listing.metadata_version)
    journal->require_source_recheck();
}

void require_unchanged(const WriteIntent& intent, Journal* journal) {
  if (!intent.query_source_digest || journal == nullptr || !journal->must_recheck_source()) return;
  const SourceVersionLog log = journal->source_log();
  if (intent.query_source_digest(log.seen) != log.digest)
    fail_source_changed(intent.job.source, journal);
}

}  // namespace headrace::copying
