#include "engine/write_job.h"

#include "base/json.h"
#include "base/os/os.h"
#include "engine/source/chunk_probe.h"
#include "engine/target/pass_through.h"
#include "engine/view/view_source.h"
#include "format/document.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// For fewer objects, trying to erase each is quicker than listing the array.
constexpr std::int64_t kMinObjectsToList = 64;

// Where a sparse source has nothing, the target's old objects must be erased. A listing spares the
// requests for those that do not exist.
Occupancy list_objects_to_erase(const SourceValues& source_values, const ArrayRegion& target,
                                bool fresh, JobGroup& jobs) {
  if (fresh || !source_values.sparse() || target.objects(target.all()).volume() < kMinObjectsToList)
    return {};
  return list_objects(target, /*details=*/false, jobs.limits().memory(), jobs.call()).occupancy;
}

}  // namespace

SourceValues::SourceValues(const ArrayRegion& target, EmptySource kind)
    : values_(kind),
      desc_(MemorySource::desc(target.count, target.metadata->type.size)),
      fill_{target.metadata->fill, /*stated=*/false} {}

SourceValues::SourceValues(const Values& values, const ArrayRegion& target)
    : values_(values),
      desc_(MemorySource::desc(target.count, target.metadata->type.size)),
      fill_{target.metadata->fill} {
  if (target.metadata->type.variable())
    desc_.characters = kStringLengthMargin * mean_length(values, target.count);
}

SourceValues::SourceValues(const ArrayRegion& region, ObjectListing found, Call& call)
    : values_(region),
      found_(std::move(found)),
      desc_(region.all().empty() ? region.desc() : probe_array_desc(region, found_, call)),
      fill_{region.metadata->fill, region.metadata->fill_stated} {}

bool SourceValues::sparse() const {
  return std::holds_alternative<EmptySource>(values_) || found_.occupancy.is_complete();
}

std::unique_ptr<Source> SourceValues::source(const Schedule& schedule, Call& call,
                                             StoredSource::ErrorHandler on_error,
                                             Journal* journal) const {
  if (const ArrayRegion* stored = region()) {
    auto source = chunked_source(*stored, found_.occupancy, schedule.source,
                                 schedule.concurrency.cached, call, std::move(on_error));
    if (const auto first = found_.first_logged; first && journal != nullptr) {
      dynamic_cast<StoredSource&>(*source).observe(
          [=](std::int64_t number, const StoredObject& used) {
            const Object* const object = used.object.get();
            journal->note_source(*first + number, object, digest_of(*stored, number, object));
          });
    }
    return source;
  }
  if (const auto* values = std::get_if<Values>(&values_)) {
    return std::make_unique<MemorySource>(*values, schedule.source);
  }
  if (std::get<EmptySource>(values_) == EmptySource::unchanged)
    return std::make_unique<KeepExistingSource>();
  return std::make_unique<FillSource>();
}

WriteJob::WriteJob(const SourceValues& source_values, WriteTarget target, JobGroup& jobs,
                   std::uint64_t held)
    : source_values_(source_values), jobs_(jobs), target_(std::move(target)) {
  const ArrayRegion& region = target_.region;
  target_.occupancy = list_objects_to_erase(source_values, region, target_.fresh, jobs);
  job_ = write_job(source_values.desc(), target_);
  job_.held += held + source_values.found().occupancy.memory();
  if (target_.fresh) job_.metadata = json_memory(region.metadata->attributes);
  job_.passes_through = source_values.region() != nullptr && target_.coarser == nullptr &&
                        can_pass_through(*source_values.region(), region);
  schedule_ = jobs.plan(job_);
}

void WriteJob::run(std::string_view activity, Journal* journal) {
  if (target_.needs_safe_merges()) require_safe_merges(*target_.region.store, jobs_.call());
  target_.journal = journal;
  jobs_.call().timing().note_codec(target_.region.metadata->codecs.label_without_checksum());
  Executor executor(job_, schedule_, jobs_, activity);
  try {
    const auto write = [&] {
      write_region(*source_values_.source(schedule_, jobs_.call(), {}, journal),
                   source_values_.fill(), target_, executor);
    };
    if (const ArrayRegion* const stored = source_values_.region()) {
      stored->detect_replacement_on_error(write);
    } else {
      write();
    }
  } catch (const Error& error) {
    const ArrayRegion* const source = source_values_.region();
    if (error.kind() != ErrorKind::memory || source == nullptr || !job_.source.variable) throw;
    // The message starts with the chunk's name, if one was being decoded.
    const std::string_view text = error.what();
    const std::string name = source->store->name();
    const bool helps = schedule_.limit_for_longest_strings > 0 &&
                       schedule_.limit_for_longest_strings <= os::usable_memory();
    fail(ErrorKind::memory,
         "{}: its longest strings do not fit the memory limit of {}. Raise it{}, or use smaller "
         "chunks.",
         text.starts_with(name) ? text.substr(0, text.find(": ", name.size())) : name,
         format_size(jobs_.limits().memory()),
         helps ? fmt::format(" to {} MiB", schedule_.limit_for_longest_strings / kMiB) : "");
  }
  if (job_.metadata > kAlwaysAllowedDocumentMemory) Buffer::release_idle();
  executor.report_end();
}

}  // namespace headrace
