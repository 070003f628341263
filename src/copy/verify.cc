#include "headrace/verify.h"

#include <map>
#include <mutex>

#include "copy/compare_job.h"
#include "engine/compare.h"
#include "engine/journal/journal_record.h"
#include "engine/read.h"
#include "format/member.h"
#include "headrace/text.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"

namespace headrace {
namespace {

void add_unfinished(const std::string& name, const std::vector<FoundJournal>& journals,
                    FaultLog& faults) {
  for (const auto& [key, record] : journals) {
    faults.add(
        {name,
         fmt::format("a copy from {}{} is unfinished: {}. Run it again to finish it{}.",
                     record.source, record.at ? " to the offset " + format_shape(*record.at) : "",
                     describe_progress(record.finished, record.objects),
                     record.at ? ", or remove " + key + " to give it up" : "")});
  }
}

void add_unreadable(const std::string& name, const Error& error, FaultLog& faults) {
  std::string_view cause = error.what();
  if (cause.starts_with(name + ": ")) cause.remove_prefix(name.size() + 2);
  faults.add({name, std::string(cause)});
}

// Nothing, but a fault, for a new array or group that is unfinished.
std::optional<ArrayOrGroup> open_checked(const Location& location, FaultLog& faults, Call& call) {
  try {
    ArrayOrGroup node = open_any(location, Array::Mode::read, call);
    if (const Array* array = std::get_if<Array>(&node)) {
      const Array::State& state = array->state();
      add_unfinished(state.store->name(), unfinished_copies({state.store, state.metadata}, call),
                     faults);
    }
    return node;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished) throw;
    const Node place = {open_store(location)};
    const std::vector<FoundJournal> journals = unfinished_copies(place, call);
    // The copy may be one to a place further up.
    if (journals.empty()) throw;
    add_unfinished(place.store->name(), journals, faults);
    return std::nullopt;
  }
}

const Store& store_of(const ArrayOrGroup& node) {
  return std::visit([](const auto& own) -> const Store& { return *own.state().store; }, node);
}

// Other readers decode what lies beyond the array's edge too.
Region whole_chunks(const Array& array) {
  Region region = SelectedRegion(array.state().region(), Selection()).region;
  for (int axis = 0; axis < region.count.rank(); ++axis) {
    region.count[axis] = round_up(region.count[axis], region.grid.chunks[axis]);
  }
  return region;
}

// An array that is to be decoded, or compared with another.
struct ArrayCheck {
  Array array;
  std::optional<Array> other = {};

  std::uint64_t bytes() const {
    const Dims count = other ? array.state().metadata.grid.shape : whole_chunks(array).count;
    return static_cast<std::uint64_t>(count.product()) * array.type().size;
  }

  // Plans it without a request, so that the call can reserve memory for its largest check.
  void plan_roughly(JobGroup& jobs) const {
    const Region region =
        other ? SelectedRegion(array.state().region(), Selection()).region : whole_chunks(array);
    if (region.all().empty()) return;
    Job job = other ? compare_job(region.desc(),
                                  SelectedRegion(other->state().region(), Selection()).region)
                    : read_job(region);
    job.held = 2 * listing_memory(region, jobs.limits().memory());
    try {
      jobs.plan(job);
    } catch (const Error& error) {
      // run() comes to the same fault.
      if (error.kind() == ErrorKind::interrupted) throw;
    }
  }

  // Once it is planned, `go_ahead` says whether to run it.
  void run(FaultLog& faults, JobGroup& jobs, FunctionRef<bool()> go_ahead) const {
    Call& call = jobs.call();
    const SelectedRegion whole(array.state().region(), Selection());
    if (whole.region.all().empty()) return;
    if (other) {
      const SelectedRegion second(other->state().region(), Selection());
      const SourceValues origin(
          whole.region, list_objects_to_verify(whole.region, jobs.limits().memory(), call), call);
      CompareJob comparison(origin, second, jobs);
      if (!go_ahead()) return;
      comparison.run(faults);
      whole.region.require_current(call);
      return second.region.require_current(call);
    }
    const Region region = whole_chunks(array);
    const Occupancy occupancy =
        list_objects_to_verify(region, jobs.limits().memory(), call).occupancy;
    Job job = read_job(region);
    job.held = occupancy.memory();
    const Schedule schedule = jobs.plan(job);
    if (!go_ahead()) return;
    Executor executor(job, schedule, jobs, "verifying");
    executor.on_tick([&] { faults.deliver(); });
    StoredSource source(region, occupancy, schedule.source, schedule.concurrency.cached, call,
                        faults.tolerate(region));
    decode_region(source, executor);
    region.require_current(call);
    executor.report_end();
  }
};

// Notes a fault unless both are groups, or arrays of one shape and type.
bool comparable(const ArrayOrGroup& first, const ArrayOrGroup& second, FaultLog& faults) {
  const Array* array = std::get_if<Array>(&first);
  const Array* other = std::get_if<Array>(&second);
  if (array == nullptr && other == nullptr) return true;
  if (array == nullptr || other == nullptr) {
    faults.add({store_of(second).name(),
                fmt::format("is {}, but {} is {}", other != nullptr ? "an array" : "a group",
                            store_of(first).name(), other != nullptr ? "a group" : "an array")});
    return false;
  }
  const bool same_type = array->type() == other->type();
  if (same_type && array->shape() == other->shape()) return true;
  faults.add(
      {store_of(second).name(),
       fmt::format("differs from {} in {}: it is {} {}, not {} {}", store_of(first).name(),
                   same_type ? "shape" : "data type", format_shape(other->shape()),
                   other->type().name(), format_shape(array->shape()), array->type().name())});
  return false;
}

// One side of a verification of groups.
class CheckedGroup {
 public:
  CheckedGroup(const Group& group, FaultLog& faults, Call& call)
      : store_(group.state().store), listing_(list_whole_tree(group, {.thorough = true}, call)) {
    for (const ListedMember& member : listing_.nodes) {
      by_path_[member.path] = &member;
      add_unfinished(name_of(member.path), member.journals, faults);
      if (member.fault && member.journals.empty())
        add_unreadable(name_of(member.path), *member.fault, faults);
    }
  }
  CheckedGroup(const CheckedGroup&) = delete;
  CheckedGroup& operator=(const CheckedGroup&) = delete;

  const std::vector<ListedMember>& members() const { return listing_.nodes; }
  std::uint64_t memory() const { return listing_.memory; }
  bool remote() const { return store_->remote(); }

  // What it has at the path of another's member. An array that it lacks is a fault, unless
  // something above that place is one already.
  const ArrayOrGroup* match(const ListedMember& wanted, FaultLog& faults) const {
    std::string_view path = wanted.path;
    while (!by_path_.contains(path)) path = path_above(path);
    const std::optional<ArrayOrGroup>& node = by_path_.at(path)->node;
    if (path == wanted.path) return node ? &*node : nullptr;
    if (node && wanted.node && std::holds_alternative<Array>(*wanted.node))
      faults.add(
          {name_of(wanted.path), "is missing, but there is " + store_of(*wanted.node).name()});
    return nullptr;
  }

 private:
  std::string name_of(const std::string& path) const { return join_path(store_->name(), path); }

  std::shared_ptr<Store> store_;
  TreeListing listing_;
  std::map<std::string_view, const ListedMember*> by_path_;
};

// After a refusal for lack of memory the rest are only planned, so that it names enough for all.
void run_checks(const std::vector<ArrayCheck>& checks, FaultLog& faults, JobGroup& jobs) {
  std::vector<std::uint64_t> sizes;
  std::uint64_t total = 0;
  for (const ArrayCheck& check : checks)
    total += std::min(sizes.emplace_back(check.bytes()), UINT64_MAX - total);
  std::mutex mutex;  // Guards `refusal`.
  std::optional<Error> refusal;
  const auto run_one = [&](std::size_t index) {
    FaultLog own([&](const Fault& fault) {
      faults.add(fault);
      if (jobs.call().on_calling_thread()) faults.deliver();
    });
    bool started = false;
    try {
      checks[index].run(own, jobs, [&] {
        const std::scoped_lock lock(mutex);
        return started = !refusal;
      });
    } catch (const Error& error) {
      if (started || (error.kind() != ErrorKind::memory && !blames_member(error))) throw;
      if (blames_member(error))
        add_unreadable(checks[index].array.state().store->name(), error, own);
      const std::scoped_lock lock(mutex);
      if (error.kind() == ErrorKind::memory) refusal = error;
    }
    own.deliver();
  };
  jobs.monitor().begin("verifying", total);
  jobs.run_all(sizes, run_one, [&] { faults.deliver(); });
  if (refusal) throw Error(*refusal);
  jobs.monitor().end();
}

void verify_groups(const Group& group, const Group* other, FaultLog& faults, JobGroup& jobs) {
  const CheckedGroup first(group, faults, jobs.call());
  std::optional<CheckedGroup> second;
  if (other != nullptr) second.emplace(*other, faults, jobs.call());
  std::vector<ArrayCheck> checks;
  for (const ListedMember& member : first.members()) {
    const ArrayOrGroup* twin = second ? second->match(member, faults) : nullptr;
    if (!member.node || (second && !(twin != nullptr && comparable(*member.node, *twin, faults))))
      continue;
    if (const Array* array = std::get_if<Array>(&*member.node))
      checks.push_back({*array, second ? std::optional(std::get<Array>(*twin)) : std::nullopt});
  }
  if (second) {
    for (const ListedMember& member : second->members()) first.match(member, faults);
  }
  jobs.share_among({.held = first.memory() + (second ? second->memory() : 0),
                    .remote_source = first.remote() || (second && second->remote())});
  if (jobs.call().call_reservation() != nullptr) {
    for (const ArrayCheck& check : checks) check.plan_roughly(jobs);
  }
  jobs.admit();
  faults.deliver();
  run_checks(checks, faults, jobs);
}

// It may be run again, so it tells of no fault before the call is admitted.
Verdict verify_once(const Location& location, const std::optional<Location>& other,
                    const std::function<void(const Fault&)>& on_fault, Call& call) {
  JobGroup jobs(call, "verification");
  FaultLog faults(on_fault);
  const auto first = open_checked(location, faults, call);
  const auto second = other ? open_checked(*other, faults, call) : std::nullopt;
  if (first && (!other || (second && comparable(*first, *second, faults)))) {
    if (const Group* group = std::get_if<Group>(&*first)) {
      verify_groups(*group, second ? &std::get<Group>(*second) : nullptr, faults, jobs);
    } else {
      const ArrayCheck check = {std::get<Array>(*first),
                                second ? std::optional(std::get<Array>(*second)) : std::nullopt};
      check.run(faults, jobs, [&] {
        jobs.admit();
        faults.deliver();
        return true;
      });
    }
  }
  faults.deliver();
  return {.faults = faults.count(), .stats = jobs.monitor().stats()};
}

}  // namespace

Verdict verify(const Location& location, const std::optional<Location>& other,
               const std::function<void(const Fault&)>& on_fault, const RunOptions& run) {
  Call call(run);
  Verdict verdict;
  CallReservation::run(call, [&] { verdict = verify_once(location, other, on_fault, call); });
  return verdict;
}

}  // namespace headrace
