#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "codec/factories.h"
#include "codec/raw.h"
#include "codec/settings.h"

namespace headrace {
namespace {

// Calls `loop` with a constant for the usual sizes, so that the compiler can vectorise it.
template <typename Loop>
void with_size(std::size_t size, const Loop& loop) {
  if (size == 2) return loop(std::integral_constant<std::size_t, 2>());
  if (size == 4) return loop(std::integral_constant<std::size_t, 4>());
  if (size == 8) return loop(std::integral_constant<std::size_t, 8>());
  loop(size);
}

// The planes are `stride` apart.
template <typename Size>
void interleave(const std::byte* __restrict planes, std::size_t stride,
                std::byte* __restrict elements, std::size_t count, Size size) {
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t k = 0; k < size; ++k) elements[i * size + k] = planes[k * stride + i];
  }
}

// `stride` is also the number of elements.
template <typename Size>
void deinterleave(const std::byte* __restrict elements, std::byte* __restrict planes,
                  std::size_t stride, Size size) {
  for (std::size_t i = 0; i < stride; ++i) {
    for (std::size_t k = 0; k < size; ++k) planes[k * stride + i] = elements[i * size + k];
  }
}

class ByteShuffle final : public BufferedCodec {
 public:
  ByteShuffle(std::size_t element_size, std::size_t value_size)
      : element_size_(element_size), value_size_(value_size) {}

  Role role() const override { return Role::shuffle; }
  std::string name() const override { return "shuffle"; }
  std::string label() const override { return "shuffle"; }
  std::string configuration(Dialect /*dialect*/) const override {
    return fmt::format(R"({{"elementsize": {}}})", element_size_);
  }
  std::size_t max_encoded(std::size_t size) const override { return size; }

  Buffers buffers(std::size_t size) const override {
    const std::size_t run = element_size_ == value_size_ ? max_raw_run(value_size_) : size;
    return {Buffer::footprint(size), Buffer::footprint(std::min(size, run))};
  }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = buffers(size).total(),
            .decode_cost = 0.1,
            .encode_cost = 0.2};
  }

  bool takes_planes(std::size_t value_size) const override {
    return value_size == element_size_ && (value_size == 2 || value_size == 4 || value_size == 8);
  }

  std::size_t encode(Bytes in, bool split, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    // Input that is split into planes is already shuffled, and is only copied.
    const std::size_t count = split ? 0 : in.size() / element_size_;
    with_size(element_size_, [&](auto size) { deinterleave(in.data(), out.data(), count, size); });
    std::ranges::copy(in.subspan(count * element_size_), out.data() + count * element_size_);
    return in.size();
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    if (in.size() > capacity) fail_too_large(capacity);
    if (element_size_ == 1) return in;
    const MutableBytes out = workspace.buffer(use, in.size());
    const std::size_t count = in.size() / element_size_;
    with_size(element_size_,
              [&](auto size) { interleave(in.data(), count, out.data(), count, size); });
    std::ranges::copy(in.subspan(count * element_size_), out.data() + count * element_size_);
    return out;
  }

  void scan(const Input& input, const WantedRanges& wanted, PieceVisitor visit,
            Workspace& workspace) const override {
    if (input.size() != wanted.size) fail_decoded_size(input.size(), wanted.size);
    if (element_size_ == 1 || element_size_ != wanted.value_size) {
      return Codec::scan(input, wanted, visit, workspace);
    }
    const std::byte* const planes = input.view({0, input.size()}, workspace).data();
    const std::size_t stride = wanted.size / element_size_;
    Piece all = {.size = wanted.size, .planes = {}, .split = true};
    if (wanted.accepts_planes && element_size_ <= all.planes.size()) {
      for (std::size_t k = 0; k < element_size_; ++k) all.planes[k] = planes + k * stride;
      return visit(all);
    }
    for_each_raw_run(wanted, [&](ByteRange run) {
      std::byte* const out = workspace.buffer(Workspace::Use::piece, run.size).data();
      with_size(element_size_, [&](auto size) {
        interleave(planes + run.offset / size, stride, out, run.size / size, size);
      });
      visit({.offset = run.offset, .size = run.size, .planes = {out}});
    });
  }

  bool check(Bytes in, std::size_t size, Workspace& /*workspace*/) const override {
    if (in.size() != size) fail_decoded_size(in.size(), size);
    return true;
  }

 private:
  std::size_t element_size_;
  std::size_t value_size_;
};

}  // namespace

CodecPointer shuffle_codec(const Json& configuration, std::size_t value_size) {
  const std::size_t given =
      read_setting(configuration, "elementsize", 0, 0, std::numeric_limits<int>::max());
  return std::make_shared<ByteShuffle>(given == 0 ? value_size : given, value_size);
}

}  // namespace headrace
