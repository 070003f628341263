#include "view/array_view.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/selected_region.h"
#include "format/new_array.h"
#include "meaning/conventions.h"
#include "meaning/json_members.h"
#include "view/view_store.h"

namespace headrace {
namespace {

// In Zarr v2, a scalar has this attribute if it is a variable. Other arrays have Metadata::dims.
constexpr const char* kScalarDimensions = "_ARRAY_DIMENSIONS";

void require_convertible(const Array& array, const DataType& type) {
  if (is_convertible(array.type(), type) || is_paddable(array.type(), type)) return;
  fail(ErrorKind::invalid_argument,
       "{}: {} cannot be converted to {}. Real numbers can, and so can complex numbers.",
       array.state().store->name(), array.type().name(), type.name());
}

void state_conversion(const Conversion& conversion, const ValueEncoding& from,
                      const ValueEncoding& to, Metadata& metadata) {
  // If the fill value does not fit, reading an absent chunk is an error like any other.
  metadata.fill = conversion.apply(metadata.fill).value_or(Fill({}, to.type));
  metadata.codecs = codecs_for_type(metadata.codecs, to.type);
  metadata.swapped = false;
  write_encoding(from, to, metadata);
}

Array converted_view(const Array& array, const Conversion& conversion, const ValueEncoding& from,
                     const ValueEncoding& to) {
  Metadata metadata = array.state().metadata;
  state_conversion(conversion, from, to, metadata);
  return make_view(array, std::move(metadata), converted(tree_of(array), conversion));
}

}  // namespace

Array make_view(const Array& source, Metadata metadata, const ViewPointer& tree,
                const std::string& name) {
  metadata.locator = nullptr;
  metadata.watch = nullptr;
  metadata.image_set = nullptr;
  metadata.file_encoding = "{}";
  metadata.keys = {.leading_c = false, .separator = '.'};
  metadata.view = tree;
  const auto for_each_source = [tree](ViewStore::LocationVisitor visit) {
    tree->for_each_leaf([&](const ViewLeaf& leaf) { visit(leaf.location()); });
  };
  auto store = std::make_shared<ViewStore>(
      ViewStore::Description{name.empty() ? source.state().store->name() : name,
                             tree->summary().fingerprint, tree->summary().remote, for_each_source});
  return array_handle(source.location(), std::move(store), std::move(metadata));
}

void set_view_grid(Metadata& metadata, const Shape& shape, const Shape& chunks,
                   const Shape& shards) {
  metadata.grid = Grid(shape, chunks, shards, metadata.order, c_order(metadata.order.rank()),
                       metadata.type.size);
  if (shape.empty()) metadata.sharding.reset();
}

void state_meaning(const Meaning& meaning, const Metadata& source, Metadata& metadata) {
  Json attributes = parse_json(metadata.attributes);
  write_meaning(meaning, source.dims, facts_of(source), facts_of(metadata), attributes);
  if (metadata.format == Format::zarr2 && !meaning.axes.empty())
    attributes.erase(kScalarDimensions);
  if (metadata.format == Format::zarr2 && meaning.axes.empty() && !source.dims.empty())
    attributes[kScalarDimensions] = Json::array();
  metadata.attributes = attributes_text(attributes);
  metadata.dims = names_of_axes(meaning.axes);
}

void state_encoding(const ValueEncoding& from, const ValueEncoding& to, Metadata& metadata) {
  state_conversion(conversion_between(from, to), from, to, metadata);
}

Array selected_view(const Array& array, const Selection& selection) {
  const Metadata& source = array.state().metadata;
  const int rank = source.grid.rank();
  Dims axes(rank, Mapping::kNoAxis);
  Window window = Window::at(Dims(rank, 0));
  Shape shape;
  Shape chunks;
  Shape shards;
  int axis = 0;
  for (const AxisRange& range : resolve(selection, array.shape())) {
    window.start[axis] = range.start;
    window.step[axis] = range.step;
    if (!range.dropped) {
      axes[axis] = std::ssize(shape);
      shape.push_back(range.count);
      chunks.push_back(source.grid.chunks[axis]);
      shards.push_back(source.grid.shards[axis]);
    }
    ++axis;
  }
  Metadata metadata = source;
  metadata.order = {};
  for (const std::int64_t stored : source.order) {
    const std::int64_t own = axes[static_cast<int>(stored)];
    if (own != Mapping::kNoAxis) metadata.order.push_back(own);
  }
  set_view_grid(metadata, shape, chunks, shards);
  state_meaning(selected_meaning(read_meaning(source), array.shape(), selection), source, metadata);
  return make_view(array, std::move(metadata), rearranged(tree_of(array), axes, window));
}

Array view_with_meaning(const Array& array, const Meaning& meaning) {
  Metadata metadata = array.state().metadata;
  state_meaning(meaning, array.state().metadata, metadata);
  return make_view(array, std::move(metadata), tree_of(array));
}

Array cast_view(const Array& array, const DataType& type, ValueEncoding& encoding) {
  if (type == array.type()) return make_view(array, array.state().metadata, tree_of(array));
  require_convertible(array, type);
  Conversion conversion =
      conversion_between({encoding.type, {.is_unsigned = encoding.packing.is_unsigned}}, {type});
  conversion.rounding = Conversion::Rounding::truncate;
  const ValueEncoding from = std::exchange(encoding, {type, encoding.packing});
  encoding.packing.is_unsigned = false;
  if (type.kind == DataType::Kind::boolean) conversion.missing = from.markers();
  for (const Fill& marker : from.missing) {
    // A missing value that does not fit is an error where it occurs.
    if (const auto cast = conversion.apply(marker)) encoding.missing.push_back(*cast);
  }
  return converted_view(array, conversion, from, encoding);
}

Array reencoded_view(const Array& array, const ValueEncoding& from, const ValueEncoding& to) {
  require_convertible(array, to.type);
  return converted_view(array, conversion_between(from, to), from, to);
}

}  // namespace headrace
