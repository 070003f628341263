#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headrace/group.h"

namespace headrace {

// A copy that is still running, or that stopped before its end.
struct UnfinishedCopy {
  std::string source;
  std::optional<Shape> at;  // Set for a copy into an existing array.
  std::uint64_t objects_done = 0;
  std::uint64_t objects = 0;
  std::string part = {};  // Such as "3/16", for one part of a copy.
};

// What info() finds at a location.
struct Info {
  std::string location;
  // Both `array` and `group` are empty while the copy that creates the location is unfinished.
  std::optional<Array> array;
  std::optional<Group> group;
  // The number and size of the chunks or shards; for a group, those of all its arrays. Empty if the
  // store cannot be listed.
  std::optional<std::uint64_t> stored_objects;
  std::optional<std::uint64_t> stored_bytes;
  std::vector<UnfinishedCopy> unfinished;

  // The rest is for a group and its members.
  std::string path;   // Relative to the group that was asked about.
  std::string kind;   // Such as "OME-Zarr 0.4 plate". Empty if it follows no known convention.
  std::string fault;  // Why a member cannot be read.
  // `members` and `files` are set only in the outermost group, and cover all levels.
  std::vector<Info> members;  // Each group comes before its members.
  struct File {
    std::string path;
    std::uint64_t size = 0;
  };
  std::vector<File> files;  // Those that are neither metadata nor chunks.
};

Info info(const Location& location, const RunOptions& run = {});

// A summary of several lines for people to read, which is safe to print on a terminal.
std::string to_string(const Info& info);
std::string to_json(const Info& info);

}  // namespace headrace
