#pragma once

#include <cstdint>
#include <map>

namespace headrace {

// A set of non-negative numbers, kept as runs: small for as long as they come roughly in order.
class IdSet {
 public:
  // start -> end, with gaps between them.
  using Runs = std::map<std::int64_t, std::int64_t>;

  // False if it was there already.
  bool insert(std::int64_t id);
  // Adds [start, end), which must come after all that is there.
  void append(std::int64_t start, std::int64_t end);
  // Whether all of [start, end) is there.
  bool covers(std::int64_t start, std::int64_t end) const;
  bool contains(std::int64_t id) const { return covers(id, id + 1); }

  std::int64_t size() const { return size_; }
  const Runs& runs() const { return runs_; }

 private:
  Runs runs_;
  std::int64_t size_ = 0;
};

}  // namespace headrace
