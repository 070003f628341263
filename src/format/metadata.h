#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codec/chain.h"
#include "format/chunk_keys.h"
#include "format/grid.h"
#include "headrace/array.h"

namespace headrace {

class Locator;
class MetadataWatch;

enum class Format { zarr2, zarr3, n5, npy, hdf5, netcdf, tiff };

// As the enumerator is spelled.
std::string format_name(Format format);

// One value in memory. It keeps the characters of a string alive.
class Fill {
 public:
  Fill() = default;
  // `stated` has the value's bytes in the machine's order, or a string's characters. Empty is zero.
  Fill(Bytes stated, const DataType& type);

  Bytes stated() const { return characters_ ? Bytes(*characters_) : value(); }
  Bytes value() const { return value_; }
  friend bool operator==(const Fill& a, const Fill& b) {
    return std::ranges::equal(a.stated(), b.stated());
  }

 private:
  std::vector<std::byte> value_;
  std::shared_ptr<const std::vector<std::byte>> characters_;
};

struct ShardFormat {
  bool index_at_start = false;
  bool index_swapped = false;
  bool index_checksum = true;
};

// An array, whatever its format.
struct Metadata {
  Format format = Format::zarr3;
  DataType type;
  Grid grid;
  Dims order;  // A chunk's axes as stored, slowest first.
  // What comes out of the codecs is big-endian. Never where that makes no difference, nor for a
  // record, whose codecs must give the machine's order.
  bool swapped = false;
  Chain codecs;
  std::optional<ShardFormat> sharding;
  ChunkKeys keys;
  // Null where each object has a key in the store. Otherwise the array has no shards.
  std::shared_ptr<const Locator> locator;
  // Null unless it is that of a stored array that has a document of its own.
  std::shared_ptr<MetadataWatch> watch;
  // False for strips and for contiguous data, whose `grid.chunks` a copy should not keep.
  bool real_chunks = true;
  Fill fill;
  // If not, `fill` is zero, and a chunk of zeros must be stored because other readers may differ.
  bool fill_stated = true;
  DimensionNames dims;
  std::string attributes = "{}";  // A JSON object, which may hold bare NaN and Infinity.
  // For a format whose attributes have types: a JSON object with the code of each numeric one.
  std::string attribute_types = "{}";

  std::optional<Shape> shards() const {
    return sharding ? std::optional(grid.shards.to_shape()) : std::nullopt;
  }
  std::string key(std::int64_t object) const {
    return keys.key(unravel(object, grid.objects_along));
  }
};

}  // namespace headrace
