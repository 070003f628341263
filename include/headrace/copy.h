// Copying and converting arrays and groups.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "headrace/array.h"
#include "headrace/group.h"
#include "headrace/views.h"

namespace headrace {

// Several sources need CopyOptions::concat or CopyOptions::stack.
using CopySource = std::variant<Array, Group, View, Sources>;

// Makes each image an OME-Zarr multiscale image, whose levels halve its spatial axes.
struct Pyramid {
  // The number of levels, including the full resolution. By default, levels are added until one is
  // small.
  std::optional<int> levels = {};
  // Such as "2,0.5,0.5" in micrometres or "z=2um,y=500nm,x=500nm". Empty takes the source's.
  std::string voxel_size = {};
  // The values are object IDs, so downsampling takes the most frequent value instead of the mean.
  bool labels = false;
};

// One share of a copy that many processes make together.
struct Part {
  std::int64_t index = 0;
  std::int64_t count = 1;
};

struct CopyOptions {
  Layout layout = {};
  // Copies only this part of the source.
  Selection select = {};
  // Copies into the existing destination, at this offset. `layout` must then keep its defaults.
  std::optional<Shape> at = {};
  // Replaces an array, a group or another job's unfinished copy, and nothing else.
  bool overwrite = false;
  // Reads the result back and compares it with the source, before a new array is published.
  bool verify = false;
  std::optional<Pyramid> pyramid = {};
  // Writes only this share of the destination's objects. The last part to end publishes the result.
  std::optional<Part> part = {};
  // Names the axes of the source array, over whatever it says itself.
  std::vector<std::string> dims = {};
  // The name of each channel, optionally with its colour, such as "DAPI:0000FF".
  std::vector<std::string> channels = {};
  // Which images of a file with several to copy: "all" or a number. Empty means all of them for a
  // pyramid, and otherwise the first.
  std::string series = {};
  // "0.4", "0.5" or "0.6". Empty means 0.4 in Zarr v2, 0.6 for a 0.6 source, and otherwise 0.5.
  std::string ome_version = {};

  // The options from here to `dtype` make a view of the source, in this order (see views.h).
  //
  // Of a group: only these members with their coordinates, and not those. Each is a path or a
  // pattern.
  std::vector<std::string> variables = {};
  std::vector<std::string> exclude = {};
  // The axis along which to join the sources.
  std::string concat = {};
  std::string stack = {};
  NamedSelection select_by_name = {};
  bool unpack = false;
  std::optional<DataType> dtype = {};

  // As `at`, for an array or a dataset. The values are converted to the destination's encoding.
  std::vector<std::pair<std::string, std::int64_t>> at_by_name = {};
  // The axis along which to add the source to the end of the destination, by name or as a number.
  // If the destination has any of the source's coordinates, that is ErrorKind::already_exists. If
  // it does not exist, it is created. Otherwise `layout` is ignored.
  std::string append = {};
};

// What a copy will do. The counts are estimates, which leave out what a listing shows to be absent.
struct Plan {
  std::string source;
  std::string destination;
  std::uint64_t arrays = 1;
  std::uint64_t side_files = 0;
  std::uint64_t bytes = 0;  // Of the values in all arrays.
  std::string axes;         // As in Stats.

  // From here to `tile`, the fields are those of the largest array.
  Shape shape;  // Of what is copied.
  DataType type;
  std::string format;
  Shape chunks;
  std::optional<Shape> shards;
  std::string codec;

  std::string method;  // "pass through", "tiles" or "spill".
  Shape tile;          // The box that is held in memory at a time; empty for "pass through".
  int threads = 0;
  std::uint64_t memory = 0;          // The most that the copy will hold.
  std::uint64_t minimum_memory = 0;  // The smallest limit under which it can run.
  std::uint64_t memory_limit = 0;
  std::uint64_t scratch = 0;       // Bytes of scratch disk.
  std::uint64_t objects = 0;       // Destination chunks or shards.
  std::uint64_t objects_done = 0;  // Of those, finished by an earlier run.
  std::uint64_t read_requests = 0;
  std::uint64_t bytes_decoded = 0;
};

// A summary of several lines, for people to read.
std::string to_string(const Plan& plan);

// Copies an array, or a group with everything under it, within the memory limit. Each destination
// object is written once. A new destination cannot be opened until it is complete. After any
// failure, the same call resumes where it stopped.
Stats copy(const CopySource& source, const Location& destination, const CopyOptions& options = {},
           const RunOptions& run = {});

// Makes every check that copy() makes before it starts, and writes nothing.
Plan plan(const CopySource& source, const Location& destination, const CopyOptions& options = {},
          const RunOptions& run = {});

// Replaces the coarser levels of the OME-Zarr image at `image` with new ones, and leaves its full
// resolution untouched. `levels` is as in Pyramid. The image is valid at every moment, and after
// any failure the same call finishes the job.
Stats pyramid(const Location& image, std::optional<int> levels = {}, const RunOptions& run = {});

}  // namespace headrace
