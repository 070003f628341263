// verify(): decodes every chunk of an array or a group, or compares two of them, and reports
// faults.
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
namespace copying {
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

// Opens the node, and logs a fault for each unfinished copy into it. Returns nothing if it is a new
// array or group that is still unfinished.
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
    // The unfinished copy may be to a folder further up, and then its journal is not here.
    if (journals.empty()) throw;
    add_unfinished(place.store->name(), journals, faults);
    return std::nullopt;
  }
}

const Store& store_of(const ArrayOrGroup& node) {
  return std::visit([](const auto& own) -> const Store& { return *own.state().store; }, node);
}

// Returns the array's region, extended to whole chunks, since other readers also decode the values
// beyond its edge.
ArrayRegion whole_chunks(const Array& array) {
  ArrayRegion region = SelectedRegion(array.state().region(), Selection()).region;
  for (int axis = 0; axis < region.count.rank(); ++axis) {
    region.count[axis] = round_up(region.count[axis], region.grid.chunks[axis]);
  }
  return region;
}

// The verification of one array: decoding it, or comparing it with `other`.
struct ArrayVerification {
  Array array;
  std::optional<Array> other = {};

  std::uint64_t bytes() const {
    const Dims count = other ? array.state().metadata.grid.shape : whole_chunks(array).count;
    return static_cast<std::uint64_t>(count.product()) * array.type().size;
  }

  // Plans without any I/O, so that the call can reserve memory for its largest verification.
  void plan_roughly(JobGroup& jobs) const {
    const ArrayRegion region =
        other ? SelectedRegion(array.state().region(), Selection()).region : whole_chunks(array);
    if (region.all().empty()) return;
    headrace::Job job =
        other ? compare_job(region.desc(),
                            SelectedRegion(other->state().region(), Selection()).region)
              : read_job(region);
    job.held = 2 * listing_memory(region, jobs.limits().memory());
    try {
      jobs.plan(job);
    } catch (const Error& error) {
      // run() meets the same error, and reports it.
      if (error.kind() == ErrorKind::interrupted) throw;
    }
  }

  // Plans the verification, and then runs it if `go_ahead` returns true.
  void run(FaultLog& faults, JobGroup& jobs, FunctionRef<bool()> go_ahead) const {
    Call& call = jobs.call();
    const SelectedRegion whole(array.state().region(), Selection());
    if (whole.region.all().empty()) return;
    if (other) {
      const SelectedRegion second(other->state().region(), Selection());
      const SourceValues source_values(
          whole.region, list_objects_to_verify(whole.region, jobs.limits().memory(), call), call);
      CompareJob comparison(source_values, second, jobs);
      if (!go_ahead()) return;
      comparison.run(faults);
      whole.region.require_current(call);
      return second.region.require_current(call);
    }
    const ArrayRegion region = whole_chunks(array);
    const Occupancy occupancy =
        list_objects_to_verify(region, jobs.limits().memory(), call).occupancy;
    headrace::Job job = read_job(region);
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

// Whether both are groups, or arrays of the same shape and type. If not, it logs a fault.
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

// The listing of a group that is being verified. Making one logs a fault for each member that is
// unfinished or cannot be opened.
class GroupToVerify {
 public:
  GroupToVerify(const Group& group, FaultLog& faults, Call& call)
      : store_(group.state().store), listing_(list_whole_tree(group, {.thorough = true}, call)) {
    for (const ListedMember& member : listing_.nodes) {
      by_path_[member.path] = &member;
      add_unfinished(name_of(member.path), member.journals, faults);
      if (member.fault && member.journals.empty())
        add_unreadable(name_of(member.path), *member.fault, faults);
    }
  }
  GroupToVerify(const GroupToVerify&) = delete;
  GroupToVerify& operator=(const GroupToVerify&) = delete;

  const std::vector<ListedMember>& members() const { return listing_.nodes; }
  std::uint64_t memory() const { return listing_.memory; }
  bool remote() const { return store_->remote(); }

  // Returns this group's node at the path of `wanted`, a member of the other group, or null. A
  // missing array is logged as a fault, unless a node above its path already is one.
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

// After one array is refused for lack of memory, the rest are only planned, so that the error names
// a limit that is enough for all.
void run_checks(const std::vector<ArrayVerification>& checks, FaultLog& faults, JobGroup& jobs) {
  std::vector<std::uint64_t> sizes;
  std::uint64_t total = 0;
  for (const ArrayVerification& check : checks) {
    sizes.push_back(check.bytes());
    total += std::min(sizes.back(), UINT64_MAX - total);
  }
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
        started = !refusal;
        return started;
      });
    } catch (const Error& error) {
      if (started || (error.kind() != ErrorKind::memory && !is_member_error(error))) throw;
      if (is_member_error(error))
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
  const GroupToVerify first(group, faults, jobs.call());
  std::optional<GroupToVerify> second;
  if (other != nullptr) second.emplace(*other, faults, jobs.call());
  std::vector<ArrayVerification> checks;
  for (const ListedMember& member : first.members()) {
    const ArrayOrGroup* counterpart = second ? second->match(member, faults) : nullptr;
    if (!member.node) continue;
    if (second && (counterpart == nullptr || !comparable(*member.node, *counterpart, faults)))
      continue;
    if (const Array* array = std::get_if<Array>(&*member.node))
      checks.push_back(
          {*array, second ? std::optional(std::get<Array>(*counterpart)) : std::nullopt});
  }
  if (second) {
    for (const ListedMember& member : second->members()) first.match(member, faults);
  }
  jobs.share_among({.held = first.memory() + (second ? second->memory() : 0),
                    .remote_source = first.remote() || (second && second->remote())});
  if (jobs.call().call_reservation() != nullptr) {
    for (const ArrayVerification& check : checks) check.plan_roughly(jobs);
  }
  jobs.admit();
  faults.deliver();
  run_checks(checks, faults, jobs);
}

// This may be run again with a larger reservation, so it reports no fault before the call is
// admitted.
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
      const ArrayVerification check = {
          std::get<Array>(*first), second ? std::optional(std::get<Array>(*second)) : std::nullopt};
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
}  // namespace copying

Verdict verify(const Location& location, const std::optional<Location>& other,
               const std::function<void(const Fault&)>& on_fault, const RunOptions& run) {
  Call call(run);
  Verdict verdict;
  CallReservation::run(call,
                       [&] { verdict = copying::verify_once(location, other, on_fault, call); });
  return verdict;
}

}  // namespace headrace
