// The attributes in which a resaved dataset records how it was made.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "copy/spec/copy_spec.h"
#include "format/metadata.h"
#include "headrace/location.h"

namespace headrace {

// Returns the value of the attribute "_creator".
Json creator_record(const std::optional<std::string>& notes);

// Gives arrays the attribute "_ome2024_ngff_challenge_stats". Construct it when the run starts,
// since it takes the start time.
class ChallengeStats {
 public:
  ChallengeStats(const Location& source, const Location& destination, Call& call);

  // Adds the attribute to `metadata`. Call it once the array's values are written. Thread-safe.
  void add_to(const copying::NewArray& array, Metadata& metadata) const;

 private:
  std::string input_;
  std::string output_;
  std::shared_ptr<Store> destination_;
  double start_;
  int threads_;
  Call& call_;
};

}  // namespace headrace
