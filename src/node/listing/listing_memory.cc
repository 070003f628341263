#include "node/listing/listing_memory.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "headrace/text.h"
#include "node/open.h"
#include "runtime/call_reservation.h"
#include "runtime/memory_costs.h"
#include "runtime/settings.h"

namespace headrace {
namespace {

std::uint64_t handle_memory(const ArrayOrGroup& node) {
  if (const Array* array = std::get_if<Array>(&node)) return array->state().memory();
  const Group::State& group = std::get<Group>(node).state();
  return kKiB + 3 * group.location.url.size() + 256 * group.location.options.size() +
         sizeof(Group::State) + 2 * group.metadata.attributes.size();
}

std::uint64_t free_of_limit(const Call& call) {
  const std::uint64_t taken = call.options().whole_process ? os::resident_memory() : 0;
  return call.memory_limit() - std::min(call.memory_limit(), taken);
}

std::size_t useful_readers(const Store& group, const Call& call) {
  // Reads over a network mostly wait, so many can be in flight. Local ones are bound by the
  // processor.
  constexpr std::size_t kMaxRemoteReaders = 128;
  constexpr int kMaxLocalReaders = 8;
  const auto folder = group.folder();
  if (group.remote() || (folder && os::file_system(*folder).networked)) return kMaxRemoteReaders;
  return std::min(call.options().threads.value_or(settings().threads), kMaxLocalReaders);
}

}  // namespace

ListingMemory::ListingMemory(const Store& group, Call& call)
    : name_(group.name()),
      call_(call),
      free_(free_of_limit(call)),
      threads_(useful_readers(group, call), kRequestMemory + group.read_memory(), free_, call) {}

void ListingMemory::charge(const ArrayOrGroup& node) { charge(handle_memory(node)); }

void ListingMemory::charge(std::uint64_t size) {
  // A listing of up to this size is always allowed. Under a tiny limit, the error then comes from
  // the job, which can name a limit that works.
  constexpr std::uint64_t kAlwaysAllowed = 2 * kMiB;
  const std::uint64_t held = held_ += size;
  if (held <= std::max(free_ - threads_.memory(), kAlwaysAllowed)) {
    if (CallReservation* call_reservation = call_.call_reservation())
      call_reservation->hold_more(size);
    return;
  }
  fail(ErrorKind::memory,
       "{}: has more arrays, groups and files than can be kept track of within {}. Raise the "
       "memory limit, or name a part of it.",
       name_, format_size(call_.memory_limit()));
}

}  // namespace headrace
