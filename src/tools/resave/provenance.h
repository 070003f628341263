// What a resaved dataset says of how it was made.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/json.h"
#include "copy/spec/copy_spec.h"
#include "format/metadata.h"
#include "headrace/location.h"

namespace headrace {

// The value of "_creator".
Json creator_record(const std::optional<std::string>& notes);

// Gives arrays the attribute "_ome2024_ngff_challenge_stats". Make it as the run starts.
class RunRecord {
 public:
  RunRecord(const Location& source, const Location& destination, Call& call);

  // Once the array's values are in place. Thread-safe.
  void add_to(const NewArray& array, Metadata& metadata) const;

 private:
  std::string input_;
  std::string output_;
  std::shared_ptr<Store> destination_;
  double start_;
  int threads_;
  Call& call_;
};

}  // namespace headrace
