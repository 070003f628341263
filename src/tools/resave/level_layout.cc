#include "tools/resave/level_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.h"

namespace headrace {
namespace {

using LevelRule = Blocking::Rule;

// By default a level is a single shard, unless it exceeds one of these limits. The first is the
// challenge tool's own. The second bounds a shard's index to 16 MiB.
constexpr double kMaxValuesInOneShard = 1e8;
constexpr double kMaxChunksInOneShard = 1 << 20;

Layout with_resave_codec(const Metadata& source, Blocking chunks, Blocking shards) {
  const bool bit_shuffle = source.type.size == 1;
  return {
      .chunks = std::move(chunks),
      .shards = std::move(shards),
      .codec = fmt::format(
          R"({{"name": "blosc", "configuration": {{"cname": "zstd", "clevel": 5, "shuffle": "{}"}}}})",
          bit_shuffle ? "bitshuffle" : "shuffle")};
}

// Whether the option lists an extent for every axis by position, and not by name.
bool is_positional(const Blocking& blocking, const Shape& shape) {
  return blocking.rule == LevelRule::given && blocking.axes.empty() &&
         blocking.shape.size() == shape.size();
}

Blocking default_shards(const Shape& shape, const Shape& chunks) {
  Shape whole;
  double values = 1;
  double chunk_count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    whole.push_back(round_up(std::max<std::int64_t>(shape[axis], 1), chunks[axis]));
    values *= static_cast<double>(shape[axis]);
    chunk_count *= static_cast<double>(ceil_div(whole[axis], chunks[axis]));
  }
  if (values > kMaxValuesInOneShard || chunk_count > kMaxChunksInOneShard)
    return LevelRule::automatic;
  return whole;
}

}  // namespace

Layout level_layout(const Metadata& source, const ResaveOptions& options, const Layout& fitted) {
  const Shape shape = source.grid.shape.to_shape();
  const Blocks kept = {.chunks = source.grid.chunks.to_shape()};
  Shape chunks = kept.chunks;
  if (is_positional(options.chunks, shape)) {
    chunks = options.chunks.shape;
  } else if (options.chunks.rule != LevelRule::keep) {
    chunks = choose_blocks(shape, source.dims, source.type.size, fitted, kept).chunks;
  }
  if (options.shards.rule == LevelRule::keep) {
    return with_resave_codec(source, chunks, default_shards(shape, chunks));
  }
  const auto is_multiple = [](std::int64_t shard, std::int64_t chunk) {
    return shard % chunk == 0;
  };
  if (options.shards.rule != LevelRule::given ||
      (is_positional(options.shards, shape) &&
       std::ranges::equal(options.shards.shape, chunks, is_multiple))) {
    return with_resave_codec(source, chunks, options.shards);
  }
  return with_resave_codec(source, fitted.chunks, fitted.shards);
}

Layout layout_from_details(const Metadata& source, Blocks listed) {
  if (!listed.shards) return with_resave_codec(source, listed.chunks, LevelRule::none);
  // The challenge tool lists each array's own shape as its shards, whether or not the chunks divide
  // it.
  const Shape shape = source.grid.shape.to_shape();
  Shape& shards = *listed.shards;
  for (std::size_t axis = 0; axis < std::min({shape.size(), listed.chunks.size(), shards.size()});
       ++axis) {
    const std::int64_t chunk = listed.chunks[axis];
    if (shards[axis] != shape[axis] || chunk < 1) continue;
    shards[axis] = chunk >= shape[axis] ? chunk : round_up(shape[axis], chunk);
  }
  return with_resave_codec(source, listed.chunks, shards);
}

}  // namespace headrace
