// verify(): decodes every chunk of an array or a group, or compares two of them, and reports
// faults.
#include "headrace/verify.h"

#include <map>
#include <mutex>

#include "base/strings.h"
#include "copy/compare_job.h"
#include "copy/verify_meaning.h"
#include "dataset/image/image_series.h"
#include "dataset/vcf_region_index.h"
#include "engine/compare.h"
#include "engine/journal/journal_record.h"
#include "engine/read.h"
#include "engine/view/view_source.h"
#include "format/member.h"
#include "headrace/detail/copy_source.h"
#include "headrace/detail/xarray_conventions.h"
#include "headrace/text.h"
#include "node/group_view.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"
#include "view/transposed.h"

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
std::optional<ArrayOrGroup> open_checked(const NodeOrLocation& given, FaultLog& faults,
                                         Call& call) {
  if (const auto* array = std::get_if<Array>(&given)) return *array;
  if (const auto* group = std::get_if<Group>(&given)) return *group;
  const auto& location = std::get<Location>(given);
  try {
    ArrayOrGroup node = open_source(location, /*series=*/"", call.options());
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

// Returns the array's region, extended to whole chunks, since other readers also decode the values
// beyond its edge.
ArrayRegion whole_chunks(const Array& array) {
  ArrayRegion region = SelectedRegion(array.state().region(), Selection()).region;
  if (region.metadata->view) return region;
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
    decode_region(*chunked_source(region, occupancy, schedule.source, schedule.concurrency.cached,
                                  call, faults.tolerate(region)),
                  executor);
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
  GroupToVerify(const Group& group, bool every_file, FaultLog& faults, Call& call)
      : store_(group.state().store),
        listing_(list_whole_tree(group, {.thorough = true, .every_file = every_file}, call)) {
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

  // Null if there is no such member, or if it cannot be opened.
  const ArrayOrGroup* find(std::string_view path) const {
    const auto found = by_path_.find(path);
    if (found == by_path_.end()) return nullptr;
    const std::optional<ArrayOrGroup>& node = found->second->node;
    return node ? &*node : nullptr;
  }

  // Checks that all which the metadata lists is there, and returns the members that can be opened.
  Tree check_complete(FaultLog& faults, Call& call) const {
    Tree tree = {.store = store_, .files = listing_.files, .consolidated = listing_.consolidated};
    std::set<std::string> unreadable;
    for (const ListedMember& member : listing_.nodes) {
      if (member.node) {
        tree.nodes.push_back({member.path, *member.node});
      } else {
        unreadable.insert(member.path);
      }
    }
    check_listed_members(tree, unreadable, faults, call);
    return tree;
  }

  // Whether the member is the index of VCF-Zarr, which rightly changes with the chunks.
  bool is_region_index(const std::string& path) const {
    const auto* const above = std::get_if<Group>(find(path_above(path)));
    return base_name(path) == kRegionIndexName && above != nullptr &&
           is_vcf_zarr(above->attributes());
  }

  // Returns this group's node at the path of `wanted`, a member of the other group, or null. A
  // missing array is logged as a fault, unless a node above its path already is one. So is a
  // missing group that has attributes, unless only the values count.
  const ArrayOrGroup* match(const ListedMember& wanted, const VerifyOptions& options,
                            FaultLog& faults) const {
    std::string_view path = wanted.path;
    while (!by_path_.contains(path)) path = path_above(path);
    const std::optional<ArrayOrGroup>& node = by_path_.at(path)->node;
    if (path == wanted.path) return node ? &*node : nullptr;
    if (!node || !wanted.node) return nullptr;
    const auto* const group = std::get_if<Group>(&*wanted.node);
    if (group == nullptr || (!options.values_only && group->attributes() != "{}"))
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

void run_all_checks(const std::vector<ArrayVerification>& checks, std::uint64_t held, bool remote,
                    FaultLog& faults, JobGroup& jobs) {
  jobs.share_among({.held = held, .remote_source = remote});
  if (jobs.call().call_reservation() != nullptr) {
    for (const ArrayVerification& check : checks) check.plan_roughly(jobs);
  }
  jobs.admit();
  faults.deliver();
  run_checks(checks, faults, jobs);
}

void verify_groups(const Group& group, const Group* other, const VerifyOptions& options,
                   FaultLog& faults, JobGroup& jobs) {
  Call& call = jobs.call();
  const bool compares_meaning = other != nullptr && !options.values_only;
  const GroupToVerify first(group, compares_meaning, faults, call);
  std::optional<GroupToVerify> second;
  if (other != nullptr) second.emplace(*other, compares_meaning, faults, call);
  std::vector<ArrayVerification> checks;
  for (const ListedMember& member : first.members()) {
    const ArrayOrGroup* counterpart = second ? second->match(member, options, faults) : nullptr;
    if (!member.node || (second && counterpart == nullptr)) continue;
    const bool compares = second && !first.is_region_index(member.path);
    if (compares && !comparable(*member.node, *counterpart, faults)) continue;
    if (const Array* array = std::get_if<Array>(&*member.node))
      checks.push_back(
          {*array, compares ? std::optional(std::get<Array>(*counterpart)) : std::nullopt});
  }
  if (second) {
    for (const ListedMember& member : second->members()) first.match(member, options, faults);
  }
  if (!options.values_only) {
    const Tree own = first.check_complete(faults, call);
    if (second) {
      const Tree others = second->check_complete(faults, call);
      add_differences(differences(own, others, call), own.store->name(), others.store->name(),
                      faults);
      compare_side_files(own, others, faults, call);
    }
  }
  // The models that the comparison has freed seldom go back to the system, so they count too.
  const std::uint64_t held =
      (first.memory() + (second ? second->memory() : 0)) * (compares_meaning ? 2 : 1);
  run_all_checks(checks, held, first.remote() || (second && second->remote()), faults, jobs);
}

// Null unless the member at `path` is an OME-Zarr image whose first level opens.
const Array* full_resolution(const GroupToVerify& group, const std::string& path) {
  const auto* const image = std::get_if<Group>(group.find(path));
  if (image == nullptr) return nullptr;
  const std::vector<ImageLevel> levels = image_levels(image->attributes());
  if (levels.empty()) return nullptr;
  return std::get_if<Array>(group.find(join_path(path, levels.front().path)));
}

// Returns the full resolution of the group, or else of each numbered image in it. Empty if it is
// neither an OME-Zarr image nor a collection of them.
std::vector<Array> full_resolutions(const GroupToVerify& group) {
  if (const Array* own = full_resolution(group, "")) return {*own};
  std::vector<Array> arrays;
  while (const Array* next = full_resolution(group, std::to_string(arrays.size()))) {
    arrays.push_back(*next);
  }
  return arrays;
}

// Compares the images of an array's file with those that a copy with a pyramid has made of them.
// Returns false if the group has no images.
bool verify_images(const Array& source, const Group& group, const VerifyOptions& options,
                   FaultLog& faults, JobGroup& jobs) {
  Call& call = jobs.call();
  const GroupToVerify listed(group, /*every_file=*/false, faults, call);
  if (!options.values_only) listed.check_complete(faults, call);
  const std::vector<Array> levels = full_resolutions(listed);
  if (levels.empty()) return false;
  std::vector<Array> images = choose_images(source, {.pyramid = Pyramid()}, call).images;
  if (images.size() != levels.size()) {
    faults.add({store_of(group).name(),
                fmt::format("has {}, but {} has {}", counted(levels.size(), "image"),
                            store_of(source).name(), images.size())});
    images.clear();
  }
  std::vector<ArrayVerification> checks;
  for (std::size_t at = 0; at < images.size(); ++at) {
    const std::vector<int> order = source_axes(images[at], levels[at], call);
    const Array image = std::ranges::is_sorted(order) ? images[at] : transposed(images[at], order);
    if (!comparable(image, levels[at], faults)) continue;
    checks.push_back({image, levels[at]});
    if (options.values_only) continue;
    add_differences(differences_from_image(images[at], levels[at], order, call),
                    store_of(image).name(), store_of(levels[at]).name(), faults);
  }
  for (const ListedMember& member : listed.members()) {
    const auto* const array = member.node ? std::get_if<Array>(&*member.node) : nullptr;
    const auto is_same = [&](const Array& level) { return &level.state() == &array->state(); };
    if (array != nullptr && std::ranges::none_of(levels, is_same)) checks.push_back({*array});
  }
  run_all_checks(checks, listed.memory(), listed.remote() || store_of(source).remote(), faults,
                 jobs);
  return true;
}

void verify_nodes(const ArrayOrGroup& first, const ArrayOrGroup* second,
                  const VerifyOptions& options, FaultLog& faults, JobGroup& jobs) {
  const auto* const array = std::get_if<Array>(&first);
  const auto* const other = std::get_if<Array>(second);
  if (second != nullptr && first.index() != second->index() &&
      verify_images(array != nullptr ? *array : *other,
                    std::get<Group>(array != nullptr ? *second : first), options, faults, jobs)) {
    return;
  }
  if (second != nullptr && !comparable(first, *second, faults)) return;
  if (array == nullptr)
    return verify_groups(std::get<Group>(first), std::get_if<Group>(second), options, faults, jobs);
  for (const Array* each : {array, other}) {
    if (each != nullptr) warn_of_other_images(*each, jobs.call());
  }
  if (other != nullptr && !options.values_only) {
    add_differences(differences(*array, *other, jobs.call()), store_of(first).name(),
                    store_of(*second).name(), faults);
  }
  const ArrayVerification check = {*array, other != nullptr ? std::optional(*other) : std::nullopt};
  check.run(faults, jobs, [&] {
    jobs.admit();
    faults.deliver();
    return true;
  });
}

// This may be run again with a larger reservation, so it reports no fault before the call is
// admitted.
Verdict verify_once(const NodeOrLocation& node, const std::optional<NodeOrLocation>& other,
                    const std::function<void(const Fault&)>& on_fault, const VerifyOptions& options,
                    Call& call) {
  JobGroup jobs(call, "verification");
  FaultLog faults(on_fault);
  const auto first = open_checked(node, faults, call);
  const auto second = other ? open_checked(*other, faults, call) : std::nullopt;
  if (first && (!other || second))
    verify_nodes(*first, second ? &*second : nullptr, options, faults, jobs);
  faults.deliver();
  return {.faults = faults.count(), .stats = jobs.monitor().stats()};
}

}  // namespace
}  // namespace copying

Verdict verify(const NodeOrLocation& node, const std::optional<NodeOrLocation>& other,
               const std::function<void(const Fault&)>& on_fault, const RunOptions& run,
               const VerifyOptions& options) {
  Call call(run);
  Verdict verdict;
  CallReservation::run(
      call, [&] { verdict = copying::verify_once(node, other, on_fault, options, call); });
  return verdict;
}

}  // namespace headrace
