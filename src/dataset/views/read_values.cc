#include "dataset/views/read_values.h"

#include <atomic>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "cache/cached_read.h"
#include "codec/numbers.h"
#include "engine/selected_region.h"
#include "engine/view/conversion.h"

namespace headrace {
namespace {

using ValueVisitor = FunctionRef<void(std::int64_t index, std::string_view bytes)>;

class VisitingReceiver final : public Receiver {
 public:
  VisitingReceiver(const ArrayRegion& region, ValueVisitor visit)
      : region_(region), strides_(c_strides(region.count)), visit_(visit) {}

  void put(const Box& box, const Values& values) override {
    const DataType& type = region_.metadata->type;
    const std::size_t max_values =
        std::clamp<std::size_t>(kBlockSize / type.size, 1, static_cast<std::size_t>(box.volume()));
    std::vector<std::byte> buffer(max_values * type.size);
    const int last = box.rank() - 1;
    for_each_block(box, values, type, max_values, buffer.data(), [&](const Box& block) {
      Dims rows = block.shape();
      const std::int64_t length = std::exchange(rows[last], 1);
      const std::byte* value = buffer.data();
      for (std::int64_t row = 0; row < rows.product(); ++row) {
        const std::int64_t first = dot(block.lo, strides_) + dot(unravel(row, rows), strides_);
        for (std::int64_t i = 0; i < length; ++i, value += type.size) {
          visit_(first + i,
                 type.variable() ? load<std::string_view>(value) : as_text({value, type.size}));
        }
      }
    });
  }
  void absent(const Box& box) override {
    put(box, repeated(region_.metadata->fill.value().data(), box.rank()));
  }
  void again(const Box& /*box*/) override {
    fail(ErrorKind::changed, "{}: changed while it was being read", region_.store->name());
  }

 private:
  const ArrayRegion& region_;
  const Dims strides_;
  const ValueVisitor visit_;
};

void visit_selected(const Array& array, const Selection& selection, Call& call,
                    ValueVisitor visit) {
  const ArrayRegion region = SelectedRegion(array.state().region(), selection).region;
  if (region.all().empty()) return;
  JobGroup jobs(call, "read");
  VisitingReceiver receiver(region, visit);
  read_stored(region, array.state().store, receiver, jobs);
}

}  // namespace

void visit_values(const Array& array, Call& call, ValueVisitor visit) {
  visit_selected(array, {}, call, visit);
}

std::uint64_t digest_of_values(const Array& array, Call& call) {
  std::atomic<std::uint64_t> sum = 0;
  visit_values(array, call, [&](std::int64_t index, std::string_view bytes) {
    // The index is spread over all bits, so that it cannot cancel out a difference in the first
    // byte.
    const std::uint64_t seed = static_cast<std::uint64_t>(index) * 0x9e3779b97f4a7c15;
    sum.fetch_add(fingerprint(bytes, seed), std::memory_order_relaxed);
  });
  return sum;
}

bool is_monotonic(const Array& numbers, Call& call) {
  constexpr std::int64_t kValuesAtATime = 1 << 16;
  const DataType type = numbers.type();
  const std::int64_t length = numbers.shape().front();
  bool rises = true;
  bool falls = true;
  // Consecutive blocks share a value.
  for (std::int64_t start = 0; start + 1 < length && (rises || falls); start += kValuesAtATime) {
    std::vector<double> block(
        static_cast<std::size_t>(std::min(kValuesAtATime + 1, length - start)));
    visit_selected(numbers, {Slice{start, start + std::ssize(block)}}, call,
                   [&](std::int64_t index, std::string_view bytes) {
                     cast_numbers({type.kind, type.size}, bytes.data(), kDouble, &block[index], 1);
                   });
    rises &= std::ranges::adjacent_find(block, std::greater_equal()) == block.end();
    falls &= std::ranges::adjacent_find(block, std::less_equal()) == block.end();
  }
  return rises || falls;
}

}  // namespace headrace
