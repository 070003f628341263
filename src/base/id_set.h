#pragma once

#include <cstdint>
#include <map>

namespace headrace {

// A set of non-negative integers, stored as ranges. It stays small if they arrive roughly in order.
class IdSet {
 public:
  // Maps the start of each range to its end, which is exclusive. No two ranges touch.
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
