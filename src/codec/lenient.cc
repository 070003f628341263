#include "codec/lenient.h"

#include <algorithm>

namespace headrace {
namespace {

struct LenientDecodes {
  std::uint64_t count = 0;
};

}  // namespace

void note_lenient_decode(Workspace& workspace) { ++workspace.context<LenientDecodes>().count; }

bool is_strict(Workspace& workspace, FunctionRef<void()> decode) {
  const LenientDecodes& lenient = workspace.context<LenientDecodes>();
  const std::uint64_t before = lenient.count;
  decode();
  return lenient.count == before;
}

bool is_padding(Bytes rest) {
  return std::ranges::all_of(rest, [](std::byte byte) { return byte == std::byte{0}; });
}

}  // namespace headrace
