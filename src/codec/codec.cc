#include "codec/codec.h"

#include <algorithm>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace {
namespace {

struct LenientDecodes {
  std::uint64_t count = 0;
};

}  // namespace

void Codec::scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                 Workspace& workspace) const {
  const Bytes decoded = decode(input.view({0, input.size()}, workspace), wanted.size,
                               Workspace::Use::piece, workspace);
  if (decoded.size() != wanted.size) fail_decoded_size(decoded.size(), wanted.size);
  visit({.size = decoded.size(), .planes = {decoded.data()}});
}

void Codec::ranges(const Input& input, const WantedRanges& /*wanted*/, RangeVisitor visit,
                   Workspace& /*workspace*/) const {
  visit({0, input.size()});
}

std::size_t Codec::grain(const Input& /*input*/, std::size_t size, Workspace& /*workspace*/) const {
  return traits(size).grain;
}

bool Codec::check(Bytes in, std::size_t size, Workspace& workspace) const {
  const auto all = [](std::size_t offset) { return offset; };
  const WantedRanges wanted = {.size = size, .end = size, .next = all};
  return is_strict(workspace,
                   [&] { scan(MemoryInput(in), wanted, [](const Piece&) {}, workspace); });
}

void fail_decoded_size(std::size_t found, std::size_t expected) {
  fail(ErrorKind::damaged, "decodes to {}, but a chunk of this array has {}",
       counted(found, "byte"), expected);
}

void fail_too_large(std::size_t capacity) {
  if (capacity == kMaxStringChunkSize) {
    fail(ErrorKind::damaged, "decodes to more than {}, the limit for this chunk",
         format_size(capacity));
  }
  fail(ErrorKind::damaged, "decodes to more than the {} that a chunk of this array has",
       counted(capacity, "byte"));
}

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
