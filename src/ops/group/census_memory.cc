#include "ops/group/census_memory.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os.h"
#include "base/settings.h"
#include "headrace/text.h"
#include "ops/group/open.h"

namespace headrace {
namespace {

std::uint64_t handle_memory(const ArrayOrGroup& node) {
  // For the store, the codecs and the allocator.
  constexpr std::uint64_t kOverhead = 768;
  const Location& location =
      std::visit([](const auto& own) -> const Location& { return own.location(); }, node);
  std::uint64_t size = kOverhead + 3 * location.url.size();
  for (const auto& [key, value] : location.options) size += 128 + key.size() + value.size();
  if (const Group* group = std::get_if<Group>(&node))
    return size + sizeof(Group::State) + 2 * group->state().metadata.attributes.size();
  const Metadata& metadata = std::get<Array>(node).state().metadata;
  // A locator has a grid and a chain of its own.
  return size + sizeof(Array::State) * (metadata.locator ? 2 : 1) + 2 * metadata.attributes.size() +
         2 * metadata.fill.stated().size();
}

}  // namespace

CensusMemory::CensusMemory(const Store& group, const Call& call) : name_(group.name()) {
  constexpr std::uint64_t kMostRequests = 128;
  constexpr std::uint64_t kMostLocalReaders = 8;
  // A small group is always let through, so that the job itself says what it needs.
  constexpr std::uint64_t kAlwaysRoom = 2 * kMiB;
  const RunOptions& options = call.options();
  const Settings defaults = settings();
  limit_ = options.memory.value_or(defaults.memory);
  const std::uint64_t taken = options.whole_process ? os::resident_memory() : 0;
  const std::uint64_t free = limit_ - std::min(limit_, taken);
  const auto folder = group.folder();
  const bool slow = group.remote() || (folder && os::file_system(*folder).networked);
  const auto threads = static_cast<std::uint64_t>(options.threads.value_or(defaults.threads));
  const std::uint64_t each = Store::kRequestMemory + group.read_memory();
  width_ = std::clamp<std::uint64_t>(
      std::min(free / 4 / each, slow ? kMostRequests : std::min(threads, kMostLocalReaders)), 1,
      kMostRequests);
  room_ = std::max(free - std::min<std::uint64_t>(free, width_ * each), kAlwaysRoom);
}

void CensusMemory::charge(const ArrayOrGroup& node) { charge(handle_memory(node)); }

void CensusMemory::charge(std::uint64_t size) {
  const std::uint64_t held = held_ += size;
  if (held <= room_) return;
  fail(ErrorKind::memory,
       "{}: has more arrays, groups and files than can be kept track of within {}. Raise the "
       "memory limit, or name a part of it.",
       name_, format_size(limit_));
}

}  // namespace headrace
