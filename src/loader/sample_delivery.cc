#include "loader/sample_delivery.h"

#include "kernel/non_temporal.h"

namespace headrace::loading {
namespace {

// A larger batch would leave the CPU's caches before it is used, so it is filled with stores that
// bypass them.
constexpr std::size_t kMaxCachedBatchSize = 8 * kMiB;

// Copies a box of a store's array from its cells to `to`, whose strides are in the array's order.
void gather(const StoreCatalog::Field& field, std::size_t store, const Box& box,
            std::span<std::byte* const> cells, std::byte* to, const Dims& strides,
            bool non_temporal) {
  const auto copy = non_temporal ? copy_non_temporal : copy_values;
  const DataType& type = field.layout.stored_type();
  auto slot = cells.begin();
  field.cells->for_each_cell(store, box, [&](std::int64_t number) {
    const Box cell = field.cells->box_of(number);
    const Dims cell_strides = c_strides(cell.shape(), static_cast<std::int64_t>(type.size));
    Box part = cell;
    part.clip(box);
    copy({.planes = {to},
          .offset = dot(part.lo, strides) - dot(box.lo, strides),
          .strides = strides},
         {.planes = {*slot++},
          .offset = dot(part.lo, cell_strides) - dot(cell.lo, cell_strides),
          .strides = cell_strides},
         part.shape(), type);
  });
  if (non_temporal) finish_non_temporal_copies();
}

}  // namespace

void SampleDelivery::run(std::byte* gathered) const {
  const StoreCatalog::Field& source = catalog->fields()[field];
  const FieldLayout& layout = source.layout;
  const Dims stored_strides = layout.sample_strides(/*transposed=*/false);
  // If the values stay as they are, cells are copied straight into the batch.
  const bool is_direct = as_stored || !layout.converter().changes_values();
  const Dims batch_strides = layout.sample_strides(/*transposed=*/!as_stored);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const auto [memory, start] = destinations[i];
    const StagedSample& staged = samples[i];
    const bool is_large = memory->size() > kMaxCachedBatchSize;
    const bool in_batch = staged.slot == nullptr && is_direct;
    std::byte* const unconverted = staged.slot != nullptr ? staged.slot
                                   : in_batch             ? start
                                                          : gathered;
    if (staged.slot == nullptr || layout.may_pad()) {
      const std::size_t store = catalog->samples().store_of(staged.sample);
      const Box box = layout.box(store, catalog->samples().position(store, staged.sample));
      const Dims& strides = in_batch ? batch_strides : stored_strides;
      if (staged.slot == nullptr)
        gather(source, store, box, staged.cells, unconverted, strides, in_batch && is_large);
      layout.pad(unconverted, strides, store, box.shape());
    }
    if (in_batch) continue;
    if (as_stored) {
      std::memcpy(start, unconverted, layout.stored_size());
    } else {
      layout.converter().run(start, unconverted, is_large);
    }
    if (StringArena* const string_arena = memory->string_arena()) {
      string_arena->keep({.planes = {start}, .strides = Dims(1, sizeof(std::string_view))},
                         Dims(1, static_cast<std::int64_t>(layout.values())));
    }
  }
}

}  // namespace headrace::loading
