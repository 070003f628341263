#include "engine/source/chunked_source.h"

#include <algorithm>
#include <ranges>

#include "engine/view/leaf_walk.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Takes the values of a leaf in its own coordinates, and gives the job its values.
class LeafReceiver final : public Receiver {
 public:
  LeafReceiver(const LeafWalk& walk, Receiver& job)
      : walk_(walk), mapping_(walk.mapping()), job_(job) {}

  void put(const Box& box, const Values& values) override {
    if (mapping_.conversions.empty()) return forward(box, values);
    convert(box, values);
  }
  void absent(const Box& box) override {
    if (walk_.keeps_fill()) return job_.absent(mapping_.to_job(box));
    put(box, repeated(walk_.leaf().encoding().fill.value().data(), box.rank()));
  }
  void unreadable(const Box& box) override { job_.unreadable(mapping_.to_job(box)); }
  void again(const Box& box) override { job_.again(mapping_.to_job(box)); }

 private:
  // Not inlined, so that only a conversion pays for the buffers on the stack.
  [[gnu::noinline]] void convert(const Box& box, const Values& values) const {
    std::size_t widest = 1;
    for (const Conversion* each : mapping_.conversions)
      widest = std::max({widest, each->from.size, each->to.size});
    alignas(double) std::array<std::array<std::byte, kBlockSize>, 2> buffers;
    const auto convert_block = [&](const Box& block) {
      std::byte* in = buffers[0].data();
      std::byte* out = buffers[1].data();
      const auto count = static_cast<std::size_t>(block.volume());
      for (const Conversion* each : std::views::reverse(mapping_.conversions)) {
        if (const std::size_t done = each->apply(in, out, count); done < count)
          each->refuse(in + done * each->from.size, open_store(walk_.leaf().location())->name());
        std::swap(in, out);
      }
      const auto size = static_cast<std::int64_t>(mapping_.conversions.front()->to.size);
      forward(block, {.planes = {in}, .strides = c_strides(block.shape(), size)});
    };
    for_each_block(box, values, walk_.leaf().encoding().type, kBlockSize / widest,
                   buffers[0].data(), convert_block);
  }

  void forward(const Box& box, Values values) const {
    const Dims own = std::exchange(values.strides, Dims(mapping_.box.rank(), 0));
    for (int axis = 0; axis < mapping_.axes.rank(); ++axis) {
      if (mapping_.axes[axis] != Mapping::kNoAxis)
        values.strides[static_cast<int>(mapping_.axes[axis])] = own[axis];
    }
    job_.put(mapping_.to_job(box), values);
  }

  const LeafWalk& walk_;
  const Mapping& mapping_;
  Receiver& job_;
};

}  // namespace

Box StoredStep::to_job(const Box& own) const {
  return leaf != nullptr ? leaf->mapping().to_job(own) : own;
}

void StoredStep::deliver(Receiver& receiver, FunctionRef<void(Receiver&)> read) const {
  if (leaf == nullptr) return read(receiver);
  LeafReceiver mapped(*leaf, receiver);
  read(mapped);
}

std::int64_t StoredStep::ordinal() const { return leaf != nullptr ? leaf->mapping().ordinal : 0; }

}  // namespace headrace
