#include "codec/tolerance.h"

#include <algorithm>

namespace headrace {
namespace {

struct Tolerated {
  std::uint64_t count = 0;
};

}  // namespace

void note_tolerated(Workspace& workspace) { ++workspace.context<Tolerated>().count; }

bool is_strict(Workspace& workspace, FunctionRef<void()> decode) {
  const Tolerated& tolerated = workspace.context<Tolerated>();
  const std::uint64_t before = tolerated.count;
  decode();
  return tolerated.count == before;
}

bool is_padding(Bytes rest) {
  return std::ranges::all_of(rest, [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace headrace
