#include "codec/decompressor.h"

#include <fmt/format.h>

#include "codec/codec.h"
#include "headrace/text.h"

namespace headrace {

WindowTooLarge::WindowTooLarge(std::uint64_t window)
    : Error(ErrorKind::damaged,
            fmt::format("asks for a dictionary of {}, far more than a chunk of this array needs",
                        format_size(window))) {}

bool StreamDecoder::step(Bytes& in, MutableBytes& out) {
  if (position_ == Position::after_stream) {
    if (in.empty()) return true;
    note_lenient_decode(workspace_);
    if (is_padding(in)) {
      in = in.last(0);
      return true;
    }
  }
  if (position_ != Position::within_stream) decompressor_.begin(in, limits_, workspace_);
  const bool ended = decompressor_.step(in, out, workspace_);
  position_ = ended ? Position::after_stream : Position::within_stream;
  return ended;
}

}  // namespace headrace
