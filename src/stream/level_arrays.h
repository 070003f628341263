#pragma once

#include <memory>
#include <string>
#include <vector>

#include "store/store.h"

namespace headrace::streaming {

// How many threads of one stream read or write the metadata of its many arrays at once. They hide
// the latency of syncs and requests, and each has up to three files open.
inline constexpr std::size_t kMaxMetadataThreads = 16;

// Runs `task` for each number below `count`, on up to `threads` threads. Unlike parallel_for(), it
// leaves the call running after a failure, since the stream may still have frames to save.
void for_each_number(std::size_t count, std::size_t threads, Call& call,
                     FunctionRef<void(std::size_t)> task);

// The stored arrays of one level of a stream: one for each position, or else a single one. They
// have the same layout. The first holds the level's record and drafts.
class LevelArrays {
 public:
  // `paths` lead from `root` to the arrays, and are empty for `root` itself. `levels` is how many
  // levels the stream has.
  LevelArrays(std::shared_ptr<Store> root, const std::vector<std::string>& paths,
              std::size_t levels);

  std::size_t size() const { return stores_.size(); }
  Store& root() const { return *root_; }
  Store& operator[](std::size_t index) const { return *stores_[index]; }
  // What precedes the array's own keys in root().
  const std::string& key_prefix(std::size_t index) const { return key_prefixes_[index]; }
  // The most threads that for_each() starts.
  std::size_t threads() const { return threads_; }
  // Visits the first array, and then the others concurrently.
  void for_each(Call& call, FunctionRef<void(std::size_t index)> visit) const;

 private:
  std::shared_ptr<Store> root_;
  std::vector<std::shared_ptr<Store>> stores_;
  std::vector<std::string> key_prefixes_;
  std::size_t threads_;
};

}  // namespace headrace::streaming
