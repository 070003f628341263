// What the values of a join mean, given what those of its sources do.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "meaning/meaning.h"

namespace headrace {

// The axis of a join.
struct JoinAxis {
  std::string name;
  std::optional<int> existing = {};  // Its place in the sources. Empty for a new first axis.
};

// What one array cannot state for each of its sources.
enum class Mismatch { position, voxel_size, coordinate_system, channel, palette };
std::string_view mismatch_name(Mismatch mismatch);
[[noreturn]] void refuse_other_grid(const std::string& source, const std::string& first,
                                    Mismatch mismatch);

// Takes the sources' meanings in order, and keeps what holds for all of them. It leaves their
// packing and their missing values alone.
class JoinedMeaning {
 public:
  JoinedMeaning(const JoinAxis& axis, const Meaning& first);

  // `extent` is the source's along the axis. Returns in what it differs from the sources before it.
  std::set<Mismatch> add(const Meaning& source, std::int64_t extent);
  // Whether the mismatch puts a source's values in other places, so that it cannot be joined.
  bool is_other_grid(Mismatch mismatch) const;
  // Whether the sources are joined along their channels.
  bool joins_channels() const { return joins_channels_; }
  Meaning finish() &&;

 private:
  void compare_axes(const Meaning& source, std::set<Mismatch>& found);
  void compare_channels(const Meaning& source, std::set<Mismatch>& found);

  const JoinAxis axis_;
  const Meaning first_;
  Meaning joined_;  // With the sources' axes, until finish().
  bool joins_channels_;
  std::int64_t extent_ = 0;  // Of the sources so far.
};

}  // namespace headrace
