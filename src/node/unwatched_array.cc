#include "headrace/detail/unwatched_array.h"

#include <nlohmann/json.hpp>

#include "engine/open_array.h"
#include "format/n5/n5.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "store/open_store.h"

namespace headrace {

Array open_unwatched(const Location& location, const std::string& document,
                     const ChunkRules& rules) {
  const Json json = parse_json(document);
  auto* parse = &parse_zarr3;
  if (is_n5_array(json)) {
    parse = &parse_n5;
  } else if (member(json, "zarr_format") == 2) {
    parse = &parse_zarr2;
  }
  Metadata metadata = parse(json);
  if (rules.stores_empty_chunks) metadata.fill_stated = !*rules.stores_empty_chunks;
  metadata.requires_objects = rules.requires_objects;
  metadata.clears_beyond_edge = rules.clears_beyond_edge;
  return Array(std::make_shared<Array::State>(Array::State{
      with_absolute_url(location), Array::Mode::read_write, open_store(location), metadata}));
}

Array with_assumed_shape(const Array& array, const Shape& shape) {
  const auto state = std::make_shared<Array::State>(array.state());
  check_shape(shape, array.type().size);
  state->metadata.grid = state->metadata.grid.with_shape(shape);
  return Array(state);
}

}  // namespace headrace
