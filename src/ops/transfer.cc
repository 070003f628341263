#include "ops/transfer.h"

#include "base/json.h"
#include "engine/pass_through.h"

namespace headrace {
namespace {

// For fewer objects, trying each is quicker than listing the array.
constexpr std::int64_t kWorthListing = 64;

Occupancy what_to_erase(const Origin& origin, const Region& target, bool fresh, Ration& ration) {
  if (fresh || !origin.sparse() || target.objects(target.all()).volume() < kWorthListing) return {};
  return survey(target, false, ration.limit(), ration.call()).occupancy;
}

}  // namespace

Origin::Origin(const Region& target, Blank blank)
    : values_(blank),
      side_(MemorySource::side(target.count, target.metadata->type.size)),
      fill_{target.metadata->fill, false} {}

Origin::Origin(const Values& values, const Region& target)
    : values_(values),
      side_(MemorySource::side(target.count, target.metadata->type.size)),
      fill_{target.metadata->fill} {
  if (target.metadata->type.variable()) side_.characters = 1.5 * mean_length(values, target.count);
}

Origin::Origin(const Region& region, Survey found, Call& call)
    : values_(region),
      found_(std::move(found)),
      side_(region.all().empty() ? region.side() : probed_side(region, found_, call)),
      fill_{region.metadata->fill, region.metadata->fill_stated} {}

bool Origin::sparse() const {
  return std::holds_alternative<Blank>(values_) || found_.occupancy.known();
}

std::unique_ptr<Source> Origin::source(const Schedule& schedule, Call& call,
                                       StoredSource::Tolerate tolerate) const {
  if (const Region* stored = region()) {
    return std::make_unique<StoredSource>(*stored, found_.occupancy, schedule.source,
                                          schedule.staff.cached, call, std::move(tolerate));
  }
  if (const auto* values = std::get_if<Values>(&values_)) {
    return std::make_unique<MemorySource>(*values, schedule.source);
  }
  if (std::get<Blank>(values_) == Blank::unchanged) return std::make_unique<SilentSource>();
  return std::make_unique<EmptySource>();
}

Transfer::Transfer(const Origin& origin, const Region& target, bool fresh, Ration& ration,
                   std::uint64_t held)
    : Transfer(origin, {.region = target, .fresh = fresh}, ration, held) {}

Transfer::Transfer(const Origin& origin, Target target, Ration& ration, std::uint64_t held)
    : origin_(origin), ration_(ration), target_(std::move(target)) {
  const Region& region = target_.region;
  target_.occupancy = what_to_erase(origin, region, target_.fresh, ration);
  job_ = write_job(origin.side(), target_);
  job_.held += held + origin.found().occupancy.memory();
  // A new array's metadata is written while the job's buffers are still in their pool.
  if (target_.fresh) job_.held += json_memory(region.metadata->attributes);
  job_.passes_through = origin.region() != nullptr && target_.coarser == nullptr &&
                        can_pass_through(*origin.region(), region);
  schedule_ = ration.plan(job_);
}

void Transfer::run(std::string_view activity, Journal* journal) {
  target_.journal = journal;
  ration_.call().timing().note_codec(target_.region.metadata->codecs.label());
  Executor executor(job_, schedule_, ration_, activity);
  write_region(*origin_.source(schedule_, ration_.call()), origin_.fill(), target_, executor);
  executor.report_end();
}

}  // namespace headrace
