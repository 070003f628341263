// The description of an array that every format produces and the engine consumes.
//
// To add a format that is only read, write a function that fills in a Metadata, and call it from
// open_file.cc. It must set `format`, `type`, `order`, `grid`, `codecs` and `fill`, and `swapped`
// if the values are big-endian. An array inside a file also needs a `locator` (see locator.h). For
// values that are stored in one uncompressed run, lay_out_contiguous() makes the grid, the codecs
// and the locator.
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

class ImageSet;
class Locator;
class MetadataWatch;
class ViewNode;

enum class Format { zarr2, zarr3, n5, npy, hdf5, netcdf, tiff };

// Returns the enumerator's name, such as "zarr3".
std::string format_name(Format format);

// An array's fill value. For a type of variable length, it owns the characters and shares them with
// its copies.
class Fill {
 public:
  Fill() = default;
  // `stated` holds the value's bytes in the machine's byte order, or a string's characters. If it
  // is empty, the value is zero or the empty string.
  Fill(Bytes stated, const DataType& type);

  // The value in the form that the constructor takes.
  Bytes stated() const { return characters_ ? Bytes(*characters_) : value(); }
  // The value as it lies in a decoded chunk: DataType::size bytes, which for a string are a
  // std::string_view.
  Bytes value() const { return value_; }
  friend bool operator==(const Fill& a, const Fill& b) {
    return std::ranges::equal(a.stated(), b.stated());
  }

 private:
  std::vector<std::byte> value_;
  std::shared_ptr<const std::vector<std::byte>> characters_;
};

// Where and how a Zarr v3 shard stores its index.
struct ShardFormat {
  bool index_at_start = false;
  bool index_swapped = false;  // Whether its numbers are big-endian.
  bool index_checksum = true;  // Whether a CRC-32C follows the entries.
};

// Describes an array, whatever its format.
struct Metadata {
  Format format = Format::zarr3;
  DataType type;
  Grid grid;
  Dims order;  // A chunk's axes as stored, slowest first.
  // Whether the values that the codecs decode to are big-endian. It is always false for a type
  // without a byte order, and for a record, whose codecs must give the machine's byte order.
  bool swapped = false;
  Chain codecs;                         // The codecs of one chunk, in encoding order.
  std::optional<ShardFormat> sharding;  // Empty if each chunk is an object of its own.
  ChunkKeys keys;
  // Finds the chunks of an array that lies inside one or more files. Such an array has no shards.
  // Null if each object has a key in the store, as in Zarr and N5.
  std::shared_ptr<const Locator> locator;
  // Set for a view, which has no chunks of its own, and maps its values to those of stored arrays.
  // Its grid and its codecs are then only what a copy keeps by default.
  std::shared_ptr<const ViewNode> view;
  // Detects that the stored array has been replaced. Only an array that was opened from a metadata
  // document of its own can have one.
  std::shared_ptr<MetadataWatch> watch;
  // The images of the file or folder, if this array is not simply the only one.
  std::shared_ptr<const ImageSet> image_set;
  // False if `grid.chunks` is only our way of reading the array, as for TIFF strips and contiguous
  // data. A copy then chooses new chunks instead of keeping these.
  bool has_native_chunks = true;
  Fill fill;
  // Whether the metadata gives a fill value. If not, `fill` is zero or NaT, and a chunk of that
  // must be stored, because other readers may read an absent chunk differently.
  bool fill_stated = true;
  // These two are as in ChunkRules.
  bool requires_objects = false;
  bool clears_beyond_edge = false;
  DimensionNames dims;            // One for each axis, or empty.
  std::string attributes = "{}";  // A JSON object, which may hold bare NaN and Infinity.
  // For a format whose attributes have types: a JSON object that maps the name of each numeric
  // attribute to its DataType::code().
  std::string attribute_types = "{}";
  // For HDF5 and NetCDF: how the file stores the array, as stored_encoding() returns it.
  std::string file_encoding = "{}";

  std::optional<Shape> shards() const {
    return sharding ? std::optional(grid.shards.to_shape()) : std::nullopt;
  }
  // The store key of the object with this number.
  std::string key(std::int64_t object) const {
    return keys.key(unravel(object, grid.objects_along));
  }
};

}  // namespace headrace
