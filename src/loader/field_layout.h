#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/array_region.h"
#include "headrace/loader.h"
#include "kernel/convert.h"
#include "loader/sample_index.h"

namespace headrace::loading {

// The array that holds one field in one store.
struct FieldArray {
  // The whole array. A scalar is given one axis.
  ArrayRegion region() const;

  std::shared_ptr<Store> store;
  Metadata metadata;
  std::uint64_t origin = 0;  // The origin_of() its location.
};

// One field across all stores: where its samples lie in the arrays, and how they are converted. See
// sample_index.h for the sample grid.
class FieldLayout {
 public:
  // The first array determines the type and the shape of a sample. `options` must come from
  // resolve_options().
  FieldLayout(const LoaderField& field, const LoaderOptions& options,
              std::vector<FieldArray> arrays);

  const std::vector<FieldArray>& arrays() const { return arrays_; }
  const Loader::Column& description() const { return description_; }
  const DataType& stored_type() const { return description_.stored_type; }
  // The bytes of one sample before and after its conversion, and its number of values.
  std::size_t stored_size() const { return values() * stored_type().size; }
  std::size_t size() const { return values() * description_.type.size; }
  std::size_t values() const { return static_cast<std::size_t>(extents_.product()); }
  const Converter& converter() const { return *converter_; }

  // For each axis of the sample grid, the array's axis. It is -1 if the field lacks that axis, as a
  // label lacks the axes of the patches.
  const Dims& axes() const { return axes_; }
  // The distance in the array between neighbours on the grid.
  const Dims& strides() const { return strides_; }
  // The shape of a sample, with an extent of one on the leading axes.
  const Dims& extents() const { return extents_; }
  // Where the sample at this position of the grid lies in a store's array. For a padded patch, the
  // box is smaller than extents().
  Box box(std::size_t store, const Dims& position) const;
  bool may_pad() const { return edge_ != Edge::drop; }
  // The bytes between a dense sample's values along each axis of the array, in the stored type. The
  // sample's axes are either as stored, or transposed as the field asks.
  Dims sample_strides(bool transposed) const;
  // Writes the store's fill value to all of a sample that lies beyond the extents `filled`.
  void pad(std::byte* sample, const Dims& strides, std::size_t store, const Dims& filled) const;
  // How many samples start within one chunk, along each axis of the grid.
  Dims samples_in_chunk(std::size_t store) const;

  // Throws unless the samples of this store have the same type and shape as those of the first.
  // Returns the array's extents along the grid's axes, with -1 for those that it lacks.
  Dims check(std::size_t store) const;

 private:
  void place_patches(const LoaderField& field, const LoaderOptions& options);
  void describe(const LoaderField& field);

  std::vector<FieldArray> arrays_;
  int sample_rank_;
  Edge edge_;
  Dims axes_;
  Dims strides_;
  Dims extents_;
  Loader::Column description_;
  std::optional<Converter> converter_;
};

}  // namespace headrace::loading
