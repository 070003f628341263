#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/region.h"
#include "headrace/loader.h"
#include "kernel/convert.h"
#include "loader/sample_index.h"

namespace headrace::loading {

// One field of one store.
struct FieldArray {
  // A scalar gets an axis.
  Region region() const;

  std::shared_ptr<Store> store;
  Metadata metadata;
};

// One field of all stores: where its samples lie, and what becomes of them.
class FieldLayout {
 public:
  // The first array sets the type and the shape of a sample. `options` are settled.
  FieldLayout(const LoaderField& field, const LoaderOptions& options,
              std::vector<FieldArray> arrays);

  const std::vector<FieldArray>& arrays() const { return arrays_; }
  const Loader::Column& description() const { return description_; }
  const DataType& stored_type() const { return description_.stored_type; }
  // The bytes of one sample.
  std::size_t stored_size() const { return values() * stored_type().size; }
  std::size_t size() const { return values() * description_.type.size; }
  std::size_t values() const { return static_cast<std::size_t>(extents_.product()); }
  const Converter& converter() const { return *converter_; }

  // For each axis of the samples' grid, the array's axis, or -1 if all samples along it are alike.
  const Dims& axes() const { return axes_; }
  // Those of a sample's box in the array.
  const Dims& extents() const { return extents_; }
  // The corner of that box.
  Dims corner(const Dims& position) const;
  // How many samples start within one chunk, along each axis of the grid.
  Dims samples_in_chunk(std::size_t store) const;

  // Throws unless the store's array holds samples like the first's. Returns its extents along the
  // grid's axes, -1 for those that it does not have.
  Dims check(std::size_t store) const;

 private:
  void place_patches(const LoaderField& field, const LoaderOptions& options);
  void describe(const LoaderField& field);

  std::vector<FieldArray> arrays_;
  int sample_rank_;
  Dims axes_;
  Dims strides_;  // In the array, for one step on the grid.
  Dims extents_;
  Loader::Column description_;
  std::optional<Converter> converter_;
};

}  // namespace headrace::loading
