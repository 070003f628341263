#include "ops/dataset/consignment.h"

#include <atomic>

#include "base/at_once.h"
#include "base/changes.h"
#include "base/fingerprint.h"
#include "headrace/text.h"
#include "ops/array_state.h"
#include "ops/dataset/side_file.h"
#include "ops/identity.h"
#include "ops/overlap.h"
#include "ops/plan_report.h"

namespace headrace {
namespace {

// What a survey of one sparse array keeps, unless that array is much of the job.
constexpr std::uint64_t kUsualSurvey = 512;

std::uint64_t file_digest(const SideFile& file) {
  return fingerprint(fmt::format("{} {} {}", file.key, file.size, file.version));
}

std::uint64_t layout_digest(const Region& source) {
  return fingerprint(layout_text(*source.metadata)) *
         static_cast<std::uint64_t>(source.all().volume());
}

}  // namespace

std::uint64_t Consignment::memory(const Share& share) {
  return (share.lots.size() + share.files.size()) * (sizeof(Item) + 4 * sizeof(std::uint64_t)) +
         share.lots.size() * kUsualSurvey;
}

Consignment::Consignment(const Site& site, Share share)
    : site_(site), share_(std::move(share)), call_(site.ration.call()) {
  items_.reserve(share_.lots.size() + share_.files.size());
  std::int64_t objects = 0;
  std::size_t largest = 0;
  for (const Lot& lot : share_.lots) {
    const LotCopy copy(site_, lot);
    items_.push_back({objects, copy.objects(), copy.bytes()});
    objects += copy.objects();
    if (copy.bytes() > items_[largest].bytes) largest = items_.size() - 1;
  }
  for (const std::size_t file : share_.files) {
    items_.push_back({objects++, 1, site.blueprint.files[file].size});
  }
  plan_.side_files = share_.files.size();
  plan_.objects = objects;
  std::atomic<bool> fits = site.ration.baseline() < site.ration.limit();
  each_lot([&](std::size_t index) {
    try {
      examine_lot(index, largest);
    } catch (const Error& error) {
      // The others go on, so that the refusal names a limit that does for all.
      if (error.kind() != ErrorKind::memory || site.ration.minimum() <= site.ration.limit()) throw;
      fits = false;
    }
  });
  if (!fits) site.ration.refuse();
  identify();
  intent_.job.objects = objects;
  intent_.count_stored = [this](const IdSet& done) { return count_stored(done); };
}

void Consignment::each_lot(FunctionRef<void(std::size_t)> task) const {
  for_each_at_once(share_.lots.size(), site_.ration.width(), call_, task);
}

int Consignment::round_of(std::size_t index) const {
  return index < share_.lots.size() ? share_.lots[index].round : 0;
}

void Consignment::examine_lot(std::size_t index, std::size_t largest) {
  const Lot& lot = share_.lots[index];
  Item& item = items_[index];
  Ration& ration = site_.ration;
  LotCopy copy(site_, lot);
  // A level that is read back is not there yet.
  item.found.listed = lot.round > 0;
  if (const Region* source = copy.source(); source != nullptr && lot.round == 0) {
    item.found = survey_source(*source, ration.limit() / share_.lots.size(), call_);
    item.found.digest += layout_digest(*source);
    item.source_version = fingerprint(layout_text(*source->metadata), item.found.version);
  }
  const Schedule& schedule = copy.transfer(item.found, {}).schedule();
  std::optional<Schedule> comparing;
  if (site_.options.verify && lot.round == 0) comparing = copy.comparison(item.found).schedule();

  const std::scoped_lock lock(mutex_);
  const std::size_t beside = std::min(ration.jobs_beside(item.bytes), share_.lots.size() - 1);
  add_costs(schedule, ration.baseline() + beside * std::uint64_t(schedule.staff.memory), plan_);
  if (comparing) add_memory(*comparing, ration.baseline(), plan_);
  if (index != largest) return;
  const NewArray& array = site_.blueprint.arrays[lot.array];
  show_layout(*array.metadata, copied_shape(array), plan_);
  show_method(schedule, copy.target().region, copy.target().kept_axes(), plan_);
}

void Consignment::identify() {
  const Blueprint& blueprint = site_.blueprint;
  intent_ = dataset_intent(blueprint, site_.store, site_.options);
  std::uint64_t version = 0;
  for (const Item& item : items_)
    version = fingerprint(std::to_string(item.source_version), version);
  for (const std::size_t file : share_.files) {
    version = fingerprint(
        fmt::format("{} {}", blueprint.files[file].size, blueprint.files[file].version), version);
  }
  intent_.job.source_version = identity_of(std::to_string(version));
  std::int64_t logged = 0;
  for (std::size_t index = 0; index < share_.lots.size(); ++index) {
    const LotCopy copy(site_, share_.lots[index]);
    Survey& found = items_[index].found;
    if (copy.source() == nullptr || !needs_source_log(*copy.source(), found)) continue;
    found.first_logged = logged;
    logged += std::min(copy.source()->metadata->grid.objects_along.product(), INT64_MAX - logged);
    intent_.ask_source = [this](const IdSet& seen) { return ask_source(seen); };
  }
}

std::uint64_t Consignment::ask_source(const IdSet& seen) const {
  std::atomic<std::uint64_t> sum = 0;
  each_lot([&](std::size_t index) {
    if (const auto first = items_[index].found.first_logged)
      sum += ask_for_digest(*LotCopy(site_, share_.lots[index]).source(), &seen, *first, call_);
  });
  return sum;
}

std::uint64_t Consignment::digest(Journal& journal) const {
  std::uint64_t sum = journal.source_log().digest;
  for (const Item& item : items_) sum += item.found.digest;
  for (const std::size_t file : share_.files) sum += file_digest(site_.blueprint.files[file]);
  return sum;
}

std::uint64_t Consignment::digest_now(const Site& site) {
  Call& call = site.ration.call();
  const Share all = share_of(site.blueprint, {}, {});
  std::atomic<std::uint64_t> sum = 0;
  for_each_at_once(all.lots.size(), site.ration.width(), call, [&](std::size_t index) {
    const LotCopy copy(site, all.lots[index]);
    const Region* const source = copy.source();
    if (source == nullptr) return;
    const Survey found = survey(*source, true, 0, call);
    sum += layout_digest(*source) + (needs_source_log(*source, found)
                                         ? ask_for_digest(*source, nullptr, 0, call)
                                         : found.digest);
  });
  for (const SideFile& file : site.blueprint.files) sum += file_digest(file);
  return sum;
}

void Consignment::require_safe() const {
  const auto cuts = [&](const Lot& lot) {
    return LotCopy(site_, lot).target().region.cuts_objects();
  };
  if (site_.options.at && std::ranges::any_of(share_.lots, cuts))
    require_safe_merges(site_.store, call_);
}

std::optional<std::int64_t> Consignment::count_stored(const IdSet& done) const {
  std::atomic<std::int64_t> count = 0;
  std::atomic<bool> known = true;
  for_each_at_once(items_.size(), site_.ration.width(), call_, [&](std::size_t index) {
    const Item& item = items_[index];
    const auto next = done.runs().lower_bound(item.first_ordinal + item.objects);
    if (!known || next == done.runs().begin() || std::prev(next)->second <= item.first_ordinal)
      return;
    if (index >= share_.lots.size()) {
      const SideFile& file = site_.blueprint.files[share_.files[index - share_.lots.size()]];
      if (site_.store.open(file.key, {}, call_)) ++count;
    } else if (const auto found =
                   LotCopy(site_, share_.lots[index]).count_stored(done, item.first_ordinal)) {
      count += *found;
    } else {
      known = false;
    }
  });
  return known ? std::optional(count.load()) : std::nullopt;
}

void Consignment::run_some(FunctionRef<bool(std::size_t)> picked,
                           FunctionRef<void(std::size_t)> task, const std::function<void()>& tick) {
  std::vector<std::size_t> indexes;
  std::vector<std::uint64_t> sizes;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    if (!picked(index)) continue;
    indexes.push_back(index);
    // Each lot of an existing array has a committer of its own, and only one may save the journal.
    sizes.push_back(site_.options.at ? UINT64_MAX : items_[index].bytes);
  }
  site_.ration.run_all(sizes, [&](std::size_t at) { task(indexes[at]); }, tick);
}

void Consignment::write_item(std::size_t index, Journal& journal, Committer* committer) {
  const Item& item = items_[index];
  Ration& ration = site_.ration;
  if (journal.earlier().covers(item.first_ordinal, item.first_ordinal + item.objects)) {
    return ration.meter()->skip(item.bytes);
  }
  const LotCopy::Ledger ledger = {&journal, committer, item.first_ordinal};
  if (index >= share_.lots.size()) {
    const std::size_t file = share_.files[index - share_.lots.size()];
    return copy_side_file(site_, site_.blueprint.files[file], ledger);
  }
  LotCopy copy(site_, share_.lots[index]);
  // A listing that fits the slack of the plan, which was made without one.
  const Survey found =
      round_of(index) > 0 ? survey(*copy.source(), false, 8 * kMiB, call_) : item.found;
  copy.transfer(found, ledger).run("copying", &journal);
}

void Consignment::write(Journal& journal) {
  Ration& ration = site_.ration;
  std::uint64_t total = 0;
  int last_round = 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    total += items_[index].bytes;
    last_round = std::max(last_round, round_of(index));
  }
  // The committer knows objects by their keys from the root, which no cache does.
  const Changing changing;
  Committer committer(site_.store, ration.sync(), ration.backlog(), &journal, call_);
  ration.begin("copying", total);
  for (int round = 0; round <= last_round; ++round) {
    run_some([&](std::size_t index) { return round_of(index) == round; },
             [&](std::size_t index) {
               write_item(index, journal, site_.options.at ? nullptr : &committer);
             },
             [&] {
               if (!site_.options.at) committer.tick();
             });
    committer.finish();
  }
  ration.end();
  if (journal.due()) journal.save(call_);
  each_lot([&](std::size_t index) {
    const LotCopy copy(site_, share_.lots[index]);
    if (copy.source() == nullptr || round_of(index) > 0) return;
    require_unchanged(*copy.source(), items_[index].found, &journal, call_);
  });
  require_unchanged(intent_, &journal);
  if (site_.options.verify) compare(&journal);
}

void Consignment::compare(Journal* journal) {
  const auto from_source = [&](std::size_t index) {
    return index < share_.lots.size() && round_of(index) == 0;
  };
  std::uint64_t total = 0;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    if (from_source(index)) total += items_[index].bytes;
  }
  if (total == 0) return;
  site_.ration.begin("verifying", total);
  run_some(from_source, [&](std::size_t index) {
    LotCopy(site_, share_.lots[index]).comparison(items_[index].found).require_equal(journal);
  });
  site_.ration.end();
}

Intent dataset_intent(const Blueprint& blueprint, const Store& destination,
                      const CopyOptions& options) {
  Intent intent = {.job = {.source = blueprint.source, .at = options.at},
                   .creates = !options.at,
                   .overwrite = options.overwrite};
  std::uint64_t job = fingerprint(blueprint.source_store ? blueprint.source_store->identity() : "");
  if (blueprint.source_store) intent.spared = spared_folder(*blueprint.source_store, destination);
  std::uint64_t layout = 0;
  for (const NewArray& array : blueprint.arrays) {
    std::string text = array.path + format_shape(copied_shape(array));
    if (const auto* stored = std::get_if<Array>(&array.source)) {
      text += describe(Selected(stored->state().region(), array.select).region);
    } else if (const auto* halving = std::get_if<Halving>(&array.source)) {
      text += format_shape(halving->factors.to_shape()) +
              std::to_string(static_cast<int>(halving->rule));
    } else {
      intent.resumable = false;
    }
    job = fingerprint(text, job);
    layout = fingerprint(layout_text(*array.metadata), layout);
  }
  intent.each_array = [&blueprint](FunctionRef<void(const Metadata&)> visit) {
    for (const NewArray& array : blueprint.arrays) visit(rooted_metadata(array));
  };
  for (const SideFile& file : blueprint.files) job = fingerprint(file.key, job);
  intent.job.job = identity_of(std::to_string(job) + format_shape(options.at.value_or(Shape())));
  intent.job.target_version = identity_of(std::to_string(layout));
  return intent;
}

}  // namespace headrace
