#include "base/id_set.h"

#include <iterator>

#include "base/fail.h"

namespace headrace {

bool IdSet::insert(std::int64_t id) {
  if (contains(id)) return false;
  ++size_;
  auto after = runs_.upper_bound(id);
  std::int64_t end = id + 1;
  if (after != runs_.end() && after->first == end) {
    end = after->second;
    after = runs_.erase(after);
  }
  if (after != runs_.begin() && std::prev(after)->second == id) {
    std::prev(after)->second = end;
  } else {
    runs_.emplace_hint(after, id, end);
  }
  return true;
}

void IdSet::append(std::int64_t start, std::int64_t end) {
  HEADRACE_ASSERT(start < end && (runs_.empty() || runs_.rbegin()->second < start));
  runs_.emplace_hint(runs_.end(), start, end);
  size_ += end - start;
}

bool IdSet::covers(std::int64_t start, std::int64_t end) const {
  const auto after = runs_.upper_bound(start);
  return after != runs_.begin() && std::prev(after)->second >= end;
}

}  // namespace headrace
