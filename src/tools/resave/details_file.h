// The details file: a JSON object that gives each array's shape, chunks and shards.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "copy/spec/copy_spec.h"
#include "format/chunk_shapes.h"
#include "headrace/location.h"

namespace headrace {

// A details file that has been read. It tracks which entries are used.
class DetailsFile {
 public:
  // Reads `file`, whose keys name the arrays below `source`.
  DetailsFile(const Location& file, Location source, Call& call);

  const std::string& name() const { return name_; }
  // Returns the chunks and shards of the array at `path`, or null if the file has no entry for it.
  const Blocks* find(const std::string& path);
  // Call it after find() has been called for every array. Throws if no entry matched, since the
  // file is then for another dataset. Otherwise warns of unused entries and of arrays without one.
  void check_use(const Call& call) const;

 private:
  struct ArrayEntry {
    std::string key;  // As written in the file.
    Blocks blocks;
    bool used = false;
  };

  Location source_;
  std::string name_;
  std::map<std::string, ArrayEntry> entries_;  // By normalise_path() of the key.
  std::vector<std::string> missing_;           // The keys that find() did not find.
};

// Writes a details file for `arrays`, which are copies of the arrays below `source`.
void write_details(const std::vector<copying::NewArray>& arrays, const Location& source,
                   const Location& file, bool overwrite, Call& call);

// Returns the path or URL of `path` below `root`, as details files and scripts write it. A relative
// path stays relative, and a URL is free of secrets.
std::string member_location(const Location& root, const std::string& path);

}  // namespace headrace
