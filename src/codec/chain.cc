#include "codec/chain.h"

#include <algorithm>
#include <functional>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/lfs_pointer.h"
#include "codec/codec.h"
#include "codec/raw.h"
#include "headrace/text.h"

namespace headrace {
namespace {

using Codecs = std::span<const CodecPointer>;
using Role = Codec::Role;

// Far more than any real array has. It bounds the work that hostile metadata can cause.
constexpr std::size_t kMaxCodecs = 32;
// No codec's max_encoded() overflows up to here.
constexpr std::size_t kMaxSafeSize = SIZE_MAX / 64;
// Above this, the outermost compressor reads the stored chunk in slices. That halves the memory but
// inflates more slowly, and netCDF's usual chunks have up to 16 MiB.
constexpr std::size_t kMaxUnslicedOuterChunk = 16 * kMiB;

Workspace::Use intermediate_buffer(std::size_t stage) {
  return stage % 2 == 0 ? Workspace::Use::intermediate_0 : Workspace::Use::intermediate_1;
}

bool holds_strings(Codecs codecs) {
  return !codecs.empty() && codecs.front()->role() == Role::serialiser;
}

// Whether the last two codecs are a compressor and a plain crc32c.
bool ends_with_checksum(Codecs codecs) {
  return codecs.size() > 1 && codecs[codecs.size() - 2]->role() == Role::compressor &&
         codecs.back()->name() == "crc32c" && codecs.back()->configuration(Dialect::zarr3) == "{}";
}

std::size_t encoded_size(const Codec& codec, std::size_t size) {
  if (size > std::min(codec.largest_chunk(), kMaxSafeSize)) {
    fail(ErrorKind::unsupported, "a chunk of {} is too large for {}. Use smaller chunks.",
         format_size(size), codec.name());
  }
  return codec.max_encoded(size);
}

// The largest size that the first `count` codecs can encode `size` bytes to.
std::size_t size_after(Codecs codecs, std::size_t count, std::size_t size) {
  if (holds_strings(codecs)) return kMaxStringChunkSize;
  for (const CodecPointer& codec : codecs.first(count)) size = codec->max_encoded(size);
  return size;
}

BufferedCodec::Buffers buffers_of(const Codec& codec, std::size_t size) {
  const auto* buffered = dynamic_cast<const BufferedCodec*>(&codec);
  return buffered == nullptr ? BufferedCodec::Buffers() : buffered->buffers(size);
}

// Whether the last of several codecs reads the stored chunk in slices. That needs its exact decoded
// size, so every codec before it must have an output of a fixed size.
bool outermost_is_sliced(Codecs codecs, std::size_t size) {
  const auto exact = [](const CodecPointer& codec) {
    const Role role = codec->role();
    return buffers_of(*codec, 1).total() != 0 &&
           (role == Role::shuffle || role == Role::filter || role == Role::checksum);
  };
  if (size <= kMaxUnslicedOuterChunk || codecs.back()->role() != Role::compressor ||
      !std::ranges::all_of(codecs.first(codecs.size() - 1), exact)) {
    return false;
  }
  const std::size_t inner = size_after(codecs, codecs.size() - 1, size);
  const std::size_t held = buffers_of(*codecs.back(), inner).total();
  return held != 0 && held < inner;
}

// Decodes `input` with scan(), which holds only a slice of it at a time, into intermediate buffer
// 0.
Bytes decode_in_slices(const Codec& codec, const Input& input, std::size_t size,
                       Workspace& workspace) {
  const MutableBytes out = workspace.buffer(intermediate_buffer(0), size);
  const auto all = [](std::size_t offset) { return offset; };
  const auto keep = [&](const Piece& piece) {
    std::memcpy(&out[piece.offset], piece.planes[0], piece.size);
  };
  codec.scan(input, {.size = size, .end = size, .next = all}, keep, workspace);
  return out;
}

// Decodes all of `codecs` but the first, for a chunk of `size` bytes. The two intermediate buffers
// alternate, starting with `buffer_index`.
Bytes decode_outer(Codecs codecs, Bytes in, std::size_t size, std::size_t buffer_index,
                   Workspace& workspace) {
  for (std::size_t i = codecs.size(); i > 1; --i) {
    const Bytes out = codecs[i - 1]->decode(in, size_after(codecs, i - 1, size),
                                            intermediate_buffer(buffer_index), workspace);
    // A checksum's output lies within its input, whose buffer must not be written next.
    const std::less<> before;
    if (before(out.data(), in.data()) || !before(out.data(), in.data() + in.size())) ++buffer_index;
    in = out;
  }
  return in;
}

Bytes decode_outer(Codecs codecs, const Input& input, std::size_t size, Workspace& workspace) {
  if (!outermost_is_sliced(codecs, size)) {
    return decode_outer(codecs, input.view({0, input.size()}, workspace), size, /*buffer_index=*/0,
                        workspace);
  }
  const Codecs inner = codecs.first(codecs.size() - 1);
  const Bytes in =
      decode_in_slices(*codecs.back(), input, size_after(inner, inner.size(), size), workspace);
  return decode_outer(inner, in, size, /*buffer_index=*/1, workspace);
}

// Whether max_encoded() is a useful limit on the stored size. A raw chunk's size is checked exactly
// elsewhere, and a format's own codec may leave gaps of any size.
bool has_bounded_size(Codecs codecs) {
  while (codecs.size() > 1 && codecs.back()->role() == Role::checksum) {
    codecs = codecs.first(codecs.size() - 1);
  }
  return !codecs.empty() && codecs.back()->role() != Role::internal;
}

// Throws for an input that cannot be a chunk: an empty one, a Git LFS pointer, or one far too
// large. Otherwise calls `use` with it.
void with_plausible_input(const Chain& chain, const Input& input, std::size_t size,
                          Workspace& workspace, FunctionRef<void(const Input&)> use) {
  if (input.size() == 0) fail(ErrorKind::damaged, "is empty (interrupted write?)");
  if (may_be_lfs_pointer(input.size())) {
    const Bytes all = input.view({0, input.size()}, workspace);
    if (starts_lfs_pointer(as_text(all))) fail(ErrorKind::damaged, "{}", kLfsPointerCause);
    return use(MemoryInput(all));
  }
  const Codecs codecs = chain.codecs();
  // The limit is generous, at twice the bound plus 1 MiB, since some writers pad their chunks.
  if (input.size() > kMiB && has_bounded_size(codecs) &&
      (input.size() - kMiB) / 2 > size_after(codecs, codecs.size(), std::max(size, chain.size()))) {
    fail(ErrorKind::damaged, "has {}, far more than a chunk of this array can take",
         format_size(input.size()));
  }
  use(input);
}

// The traits of a chain of several codecs.
CodecTraits traits_of(Codecs codecs, const std::vector<std::size_t>& sizes) {
  const std::size_t size = sizes.front();
  CodecTraits traits = codecs.front()->traits(size);
  traits.can_decode_part = false;
  traits.grain = size;
  traits.head = 0;
  traits.scan_memory -= buffers_of(*codecs.front(), size).input;
  if (!outermost_is_sliced(codecs, size)) traits.scan_memory += Buffer::footprint(sizes.back());
  // The whole chunk is held between any two codecs, in two buffers that alternate.
  std::size_t largest = 0;
  std::size_t decodes = 0;
  for (std::size_t i = 1; i < codecs.size(); ++i) {
    const CodecTraits outer = codecs[i]->traits(sizes[i]);
    largest = std::max(largest, Buffer::footprint(sizes[i]));
    if (codecs[i]->role() != Role::checksum) ++decodes;
    const bool scans = i + 1 == codecs.size() && outermost_is_sliced(codecs, size);
    traits.scan_memory +=
        outer.scan_memory - (scans ? 0 : buffers_of(*codecs[i], sizes[i]).total());
    traits.encode_memory += outer.encode_memory;
    traits.decode_cost += outer.decode_cost;
    traits.encode_cost += outer.encode_cost;
  }
  traits.scan_memory += std::min<std::size_t>(decodes, 2) * largest;
  traits.encode_memory +=
      std::min<std::size_t>(codecs.size() - (ends_with_checksum(codecs) ? 2 : 1), 2) * largest;
  return traits;
}

}  // namespace

Chain::Chain(std::vector<CodecPointer> codecs, std::size_t size)
    : codecs_(std::move(codecs)),
      first_(codecs_.empty() ? raw_codec() : codecs_.front()),
      sizes_{size},
      appends_checksum_(ends_with_checksum(codecs_)) {
  if (codecs_.size() > kMaxCodecs) {
    fail(ErrorKind::unsupported, "there are {} codecs, and at most {} are supported",
         codecs_.size(), kMaxCodecs);
  }
  for (const CodecPointer& codec : codecs_) {
    if (codec->role() == Role::serialiser && sizes_.size() > 1) {
      fail(ErrorKind::damaged, "the codec {} must come first", codec->name());
    }
    sizes_.push_back(encoded_size(*codec, sizes_.back()));
  }
  traits_ = codecs_.size() > 1 ? traits_of(codecs_, sizes_) : first_->traits(size);
}

std::string Chain::label() const {
  std::string text = first_->label();
  for (std::size_t i = 1; i < codecs_.size(); ++i) text += "+" + codecs_[i]->label();
  return text;
}

std::string Chain::label_without_checksum() const {
  const std::string text = label();
  return appends_checksum_ ? text.substr(0, text.rfind('+')) : text;
}

bool Chain::has_checksum() const {
  return std::ranges::count(codecs_, Role::checksum, &Codec::role) > 0;
}

std::string Chain::settings() const {
  std::string text;
  for (const CodecPointer& codec : codecs_) {
    text += codec->name() + codec->configuration(Dialect::zarr2);
  }
  return text;
}

std::size_t Chain::max_encoded_for(Bytes in) const {
  std::size_t size = first_->max_encoded_for(in);
  if (holds_strings(codecs_) && size > kMaxStringChunkSize) {
    fail(ErrorKind::unsupported,
         "its strings take {}, and a chunk may hold {}. Use smaller chunks.", format_size(size),
         format_size(kMaxStringChunkSize));
  }
  for (std::size_t i = 1; i < codecs_.size(); ++i) size = encoded_size(*codecs_[i], size);
  return size;
}

std::size_t Chain::encode(Bytes in, bool split, MutableBytes out, Workspace& workspace) const {
  if (codecs_.size() <= 1) return first_->encode(in, split, out, workspace);
  for (std::size_t i = 0; i + 1 < codecs_.size(); ++i) {
    const bool into_output = i + 2 == codecs_.size() && appends_checksum_;
    const MutableBytes next =
        into_output ? out
                    : workspace.buffer(intermediate_buffer(i), codecs_[i]->max_encoded_for(in));
    in = next.first(codecs_[i]->encode(in, split && i == 0, next, workspace));
  }
  return codecs_.back()->encode(in, /*split=*/false, out, workspace);
}

Bytes Chain::decode_outer_codecs(Bytes in, Workspace& workspace) const {
  return decode_outer(codecs_, in, size(), /*buffer_index=*/0, workspace);
}

void Chain::scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
                 Workspace& workspace) const {
  with_plausible_input(*this, input, wanted.size, workspace, [&](const Input& stored) {
    if (codecs_.size() <= 1) return first_->scan(stored, wanted, visit, workspace);
    const MemoryInput inner(decode_outer(codecs_, stored, wanted.size, workspace));
    first_->scan(inner, wanted, visit, workspace);
  });
}

void Chain::ranges(const Input& input, const WantedRanges& wanted, RangeVisitor visit,
                   Workspace& workspace) const {
  if (may_be_lfs_pointer(input.size())) return visit({0, input.size()});
  with_plausible_input(*this, input, wanted.size, workspace, [&](const Input& stored) {
    if (traits_.can_decode_part) return first_->ranges(stored, wanted, visit, workspace);
    visit({0, stored.size()});
  });
}

std::size_t Chain::grain(const Input& input, Workspace& workspace) const {
  std::size_t grain = size();
  if (!traits_.can_decode_part) return grain;
  with_plausible_input(*this, input, size(), workspace, [&](const Input& stored) {
    grain = first_->grain(stored, size(), workspace);
  });
  return grain;
}

bool Chain::check(Bytes in, Workspace& workspace) const {
  bool first_is_strict = false;
  const auto check = [&](const Input& /*stored*/) {
    first_is_strict = first_->check(decode_outer_codecs(in, workspace), size(), workspace);
  };
  return is_strict(
             workspace,
             [&] { with_plausible_input(*this, MemoryInput(in), size(), workspace, check); }) &&
         first_is_strict;
}

}  // namespace headrace
