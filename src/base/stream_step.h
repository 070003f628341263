#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <type_traits>

#include "base/bytes.h"

namespace headrace {

// Runs one step of a compression library whose stream has zlib's four fields, and takes what that
// has used off the front of `in` and `out`. Empty, with both unchanged, if the counts that it
// leaves make no sense, as ISA-L's do after some faults.
template <typename Stream, typename Step>
std::optional<std::invoke_result_t<Step, Stream*>> step_stream(Stream& stream, Bytes& in,
                                                               MutableBytes& out, Step step) {
  using Count = decltype(stream.avail_in);
  constexpr std::size_t kMost = std::numeric_limits<Count>::max();
  const auto readable = static_cast<Count>(std::min(in.size(), kMost));
  const auto writable = static_cast<Count>(std::min(out.size(), kMost));
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<std::byte*>(in.data()));
  stream.avail_in = readable;
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = writable;
  const auto result = step(&stream);
  if (stream.avail_in > readable || stream.avail_out > writable) return std::nullopt;
  in = in.subspan(readable - stream.avail_in);
  out = out.subspan(writable - stream.avail_out);
  return result;
}

}  // namespace headrace
