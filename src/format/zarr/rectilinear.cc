#include "format/zarr/rectilinear.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr3_codecs.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

using ChunkRun = RectilinearArray::Run;

std::int64_t positive_integer(const Json& value) {
  const std::int64_t number = as_integer(value, "chunk_shapes");
  if (number < 1) fail(ErrorKind::damaged, "chunk_shapes must be positive, not {}", number);
  return number;
}

// An axis is one extent for all its chunks, or a list of extents and of [extent, count] pairs.
std::vector<ChunkRun> parse_runs(const Json& given, std::int64_t length) {
  if (!given.is_array()) return {{.extent = positive_integer(given), .end = length}};
  std::vector<ChunkRun> runs;
  std::int64_t chunks = 0;
  std::int64_t end = 0;
  for (const Json& item : given) {
    const bool is_pair = item.is_array() && item.size() == 2;
    const std::int64_t extent = positive_integer(is_pair ? item[0] : item);
    const std::int64_t count = is_pair ? positive_integer(item[1]) : 1;
    if (end == length && !runs.empty()) continue;
    if (runs.empty() || runs.back().extent != extent) runs.push_back({extent, chunks, end, end});
    const bool is_last = count > (length - end) / extent;
    chunks += is_last ? 0 : count;
    end = runs.back().end = is_last ? length : end + count * extent;
  }
  if (end < length || runs.empty())
    fail(ErrorKind::damaged, "the chunk_shapes cover {} of an axis of {}", end, length);
  return runs;
}

Metadata parse_as_regular(Json document, const Shape& extents) {
  document["chunk_grid"] = {{"name", "regular"}, {"configuration", {{"chunk_shape", extents}}}};
  return parse_zarr3(document);
}

}  // namespace

std::shared_ptr<const RectilinearArray> RectilinearArray::parse(const Json& document) {
  const Json* grid = find_member(document, "chunk_grid");
  if (grid == nullptr || extension_name(*grid) != "rectilinear") return nullptr;
  const Json& configuration = extension_configuration(*grid);
  if (const Json& kind = member(configuration, "kind"); kind != "inline")
    fail(ErrorKind::unsupported, "the chunk_grid's kind {:.80} is not supported", dump_json(kind));
  const Shape shape = parse_extents(member(document, "shape"), "shape");
  check_shape(shape, 1);
  const Json& axes = member(configuration, "chunk_shapes");
  if (!axes.is_array() || axes.size() != shape.size())
    fail(ErrorKind::damaged, "chunk_shapes must have an entry for each axis");

  const auto array = std::make_shared<RectilinearArray>();
  Shape largest;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto& runs = array->runs_.emplace_back(parse_runs(axes[axis], shape[axis]));
    largest.push_back(std::ranges::max(runs, {}, &Run::extent).extent);
  }
  array->metadata_ = parse_as_regular(document, largest);
  Json rest = document;
  rest.erase("chunk_grid");
  rest.erase("attributes");
  array->document_ = dump_json(rest, -1, NonFinite::bare);
  return array;
}

Metadata RectilinearArray::with_extents(const Shape& extents) const {
  Shape shape;
  for (const std::vector<Run>& runs : runs_) {
    const Run& last = runs.back();
    const std::int64_t chunks =
        last.first_chunk + (last.end - last.start + last.extent - 1) / last.extent;
    if (chunks > INT64_MAX / extents[shape.size()])
      fail(ErrorKind::unsupported, "the chunk_shapes differ too much in size");
    shape.push_back(chunks * extents[shape.size()]);
  }
  Json document = parse_json(document_);
  document["shape"] = shape;
  return parse_as_regular(std::move(document), extents);
}

}  // namespace headrace
