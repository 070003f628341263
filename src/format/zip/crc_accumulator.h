#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "base/bytes.h"

namespace headrace::zip {

// Computes an entry's CRC from parts that are read in any order, by merging adjacent parts into
// runs. It gives up if there are too many separate runs. Thread-safe.
class CrcAccumulator {
 public:
  struct Run {
    ByteRange range;
    std::uint32_t crc = 0;
  };

  // Adds the bytes at `offset`. If they extend the run that ends at `end`, returns that run.
  std::optional<Run> add(std::uint64_t offset, Bytes data, std::uint64_t end);

 private:
  // These need mutex_.
  ByteRange first_gap(ByteRange within) const;
  Run insert(Run run);

  std::mutex mutex_;                   // Guards runs_.
  std::map<std::uint64_t, Run> runs_;  // Keyed by their ends. No two are adjacent.
};

}  // namespace headrace::zip
