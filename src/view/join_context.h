#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "engine/open_array.h"

namespace headrace {

// What all joins of one call share: its memory, and what they have to tell the user. Thread-safe.
class JoinContext {
 public:
  explicit JoinContext(Call& call);

  Call& call() const { return call_; }

  // Runs `add` for each number from one to below `count`, concurrently. If several throw, the error
  // is that of the lowest number. Concurrency is left to the inner level if each source is itself a
  // join of more than `count` sources, as `inner_count` tells.
  void for_each_further_source(std::size_t count, std::size_t inner_count, bool remote,
                               FunctionRef<void(std::size_t)> add);
  // Counts one more array of a source. Returns whether there is room to keep it open. Throws
  // ErrorKind::memory if there is none for even its summary.
  bool admit(const Array::State& array);

  // Keeps one warning with this text, for the first array that it concerns.
  void warn(const std::string& array, const std::string& text);
  std::vector<std::string> warnings() const;
  void report() const;

 private:
  Call& call_;
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> open_arrays_ = 0;  // In bytes, as is `summaries_`.
  std::atomic<std::uint64_t> summaries_ = 0;
  std::atomic<bool> is_concurrent_ = false;
  mutable std::mutex mutex_;  // Guards `warnings_`.
  std::map<std::string, std::string> warnings_;
};

}  // namespace headrace
