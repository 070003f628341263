#include "codec/hdf5/value_codecs.h"

#include <algorithm>

#include "codec/decode_only_codec.h"

namespace headrace::hdf5 {
namespace {

using Form = StoredType::Form;

void repack(const StoredType& stored, const std::byte* in, std::byte* out, std::size_t count) {
  const std::size_t size = stored.type.size;
  if (stored.form == Form::fields) {
    for (std::size_t i = 0; i < count; ++i, in += stored.size) {
      for (const StoredType& field : stored.fields) {
        const std::size_t values = field.count();
        repack(field, in + field.offset, out, values);
        out += values * field.type.size;
      }
    }
    return;
  }
  std::memcpy(out, in, count * size);
  if (stored.form == Form::plain) return;
  const std::size_t run = stored.form == Form::swapped ? stored.type.swap_size() : size;
  for (std::byte* const end = out + count * size; out < end; out += run) {
    if (stored.form == Form::swapped) {
      std::reverse(out, out + run);
      continue;
    }
    const std::string_view text = as_text({out, size});
    const std::size_t length = stored.form == Form::spaced ? text.find_last_not_of(' ') + 1
                                                           : std::min(text.find('\0'), size);
    std::fill(out + length, out + size, std::byte{0});
  }
}

class Repack final : public DecodeOnlyCodec {
 public:
  explicit Repack(StoredType stored) : DecodeOnlyCodec("repack"), stored_(std::move(stored)) {}

  std::size_t max_encoded(std::size_t size) const override {
    return size / stored_.type.size * stored_.size;
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    if (in.size() != max_encoded(capacity)) fail_decoded_size(in.size(), max_encoded(capacity));
    const MutableBytes out = workspace.buffer(use, capacity);
    repack(stored_, in.data(), out.data(), capacity / stored_.type.size);
    return out;
  }

 private:
  StoredType stored_;
};

class Crop final : public DecodeOnlyCodec {
 public:
  Crop(const Dims& chunk, const Dims& kept, std::size_t value_size)
      : DecodeOnlyCodec("crop"),
        size_(chunk.product() * value_size),
        strides_(c_strides(chunk, static_cast<std::int64_t>(value_size))),
        rows_(kept),
        row_size_(std::exchange(rows_[kept.rank() - 1], 1) * value_size) {}

  std::size_t max_encoded(std::size_t /*size*/) const override { return size_; }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    if (in.size() != size_) fail_decoded_size(in.size(), size_);
    const MutableBytes out = workspace.buffer(use, capacity);
    for (std::int64_t row = 0, count = rows_.product(); row < count; ++row) {
      std::memcpy(&out[row * row_size_], &in[dot(unravel(row, rows_), strides_)], row_size_);
    }
    return out;
  }

 private:
  std::size_t size_;
  Dims strides_;
  Dims rows_;
  std::size_t row_size_;
};

}  // namespace

std::size_t StoredType::count() const { return static_cast<std::size_t>(Dims(shape).product()); }

CodecPointer repack_codec(StoredType stored) { return std::make_shared<Repack>(std::move(stored)); }

CodecPointer crop_codec(const Dims& chunk, const Dims& kept, std::size_t value_size) {
  return std::make_shared<Crop>(chunk, kept, value_size);
}

}  // namespace headrace::hdf5
