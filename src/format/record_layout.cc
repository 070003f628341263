#include "format/record_layout.h"

#include <algorithm>

#include "base/fail.h"
#include "base/input_limits.h"

namespace headrace {
namespace {

// Bounds the memory that a hostile data type can make us allocate.
constexpr std::size_t kMaxRecordRuns = 65536;

void require_value_size(std::size_t used, std::size_t size, std::size_t count) {
  if (size == 0 || count <= (kMaxValueSize - used) / size) return;
  fail(ErrorKind::unsupported, "a value of this data type has more than {} bytes", kMaxValueSize);
}

void copy_run(const std::byte* from, std::byte* to, std::size_t size, std::size_t swap_size) {
  if (swap_size == 1) {
    std::copy_n(from, size, to);
    return;
  }
  for (std::size_t at = 0; at < size; at += swap_size) {
    std::reverse_copy(from + at, from + at + swap_size, to + at);
  }
}

}  // namespace

class RecordLayout::Repacker final : public Codec {
 public:
  explicit Repacker(RecordLayout layout) : layout_(std::move(layout)) {}

  Role role() const override { return Role::internal; }
  std::string name() const override { return "repack"; }
  std::string label() const override {
    return layout_.stored_size_ == layout_.packed_size_ ? "big-endian" : "padding";
  }
  std::string configuration(Dialect /*dialect*/) const override {
    std::string runs;
    for (const Run& run : layout_.runs_) {
      runs += fmt::format("{}:{}:{} ", run.stored_offset, run.size, run.swap_size);
    }
    return fmt::format(R"({{"size": {}, "runs": "{}"}})", layout_.stored_size_, runs);
  }
  ItemType output(const ItemType& /*input*/) const override {
    return {.type = {.kind = DataType::Kind::opaque, .size = layout_.stored_size_}};
  }
  std::size_t largest_chunk() const override {
    return (std::size_t{1} << 40) / layout_.stored_size_ * layout_.packed_size_;
  }
  std::size_t max_encoded(std::size_t size) const override {
    return size / layout_.packed_size_ * layout_.stored_size_;
  }
  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = Buffer::footprint(size) + Buffer::footprint(max_encoded(size)),
            .decode_cost = 1,
            .encode_cost = 1};
  }

  std::size_t encode(Bytes in, bool /*split*/, MutableBytes out,
                     Workspace& /*workspace*/) const override {
    layout_.to_storage(in, out.first(max_encoded(in.size())));
    return max_encoded(in.size());
  }

  Bytes decode(Bytes in, std::size_t capacity, Workspace::Use use,
               Workspace& workspace) const override {
    // A chunk is always full, so its size is known exactly.
    if (in.size() != max_encoded(capacity)) fail_decoded_size(in.size(), max_encoded(capacity));
    const MutableBytes out = workspace.buffer(use, capacity);
    layout_.to_memory(in, out);
    return out;
  }

 private:
  RecordLayout layout_;
};

RecordLayout RecordLayout::big_endian(const DataType& type) {
  RecordLayout layout;
  if (type.fields.empty()) layout.add(type.size, type.swap_size());
  for (const DataType::Field& field : type.fields) {
    layout.add(big_endian(field.type), field.size() / field.type.size);
  }
  return layout;
}

void RecordLayout::add(std::size_t size, std::size_t swap_size) {
  require_value_size(stored_size_, size, 1);
  if (runs_.empty() || runs_.back().swap_size != swap_size ||
      runs_.back().stored_offset + runs_.back().size != stored_size_) {
    if (runs_.size() == kMaxRecordRuns) {
      fail(ErrorKind::unsupported, "a record changes its padding or byte order more than {} times",
           kMaxRecordRuns);
    }
    runs_.push_back({stored_size_, 0, swap_size});
  }
  runs_.back().size += size;
  stored_size_ += size;
  packed_size_ += size;
}

void RecordLayout::add(const RecordLayout& field, std::size_t count) {
  require_value_size(stored_size_, field.stored_size_, count);
  if (field.runs_.size() == 1 && field.stored_size_ == field.packed_size_) {
    return add(field.packed_size_ * count, field.runs_[0].swap_size);
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t start = stored_size_;
    for (const Run& run : field.runs_) {
      stored_size_ = start + run.stored_offset;
      add(run.size, run.swap_size);
    }
    stored_size_ = start + field.stored_size_;
  }
}

void RecordLayout::add_padding(std::size_t size) {
  require_value_size(stored_size_, size, 1);
  stored_size_ += size;
}

CodecPointer RecordLayout::codec() const {
  const bool plain = stored_size_ == packed_size_ && runs_.size() == 1 && runs_[0].swap_size == 1;
  return plain ? nullptr : std::make_shared<Repacker>(*this);
}

void RecordLayout::to_memory(Bytes stored, MutableBytes packed) const {
  std::byte* to = packed.data();
  for (; !stored.empty(); stored = stored.subspan(stored_size_)) {
    for (const Run& run : runs_) {
      copy_run(&stored[run.stored_offset], to, run.size, run.swap_size);
      to += run.size;
    }
  }
}

void RecordLayout::to_storage(Bytes packed, MutableBytes stored) const {
  if (stored_size_ > packed_size_) std::ranges::fill(stored, std::byte{0});
  const std::byte* from = packed.data();
  for (; !stored.empty(); stored = stored.subspan(stored_size_)) {
    for (const Run& run : runs_) {
      copy_run(from, &stored[run.stored_offset], run.size, run.swap_size);
      from += run.size;
    }
  }
}

}  // namespace headrace
