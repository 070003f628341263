#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>

#include "base/bytes.h"

namespace headrace::zip {

// Puts an entry's CRC together from parts that are read in any order. It gives up on parts that
// lie too scattered. Thread-safe.
class CrcAccumulator {
 public:
  struct Run {
    ByteRange range;
    std::uint32_t crc = 0;
  };

  // If that has lengthened the run which reaches `end`, returns this run.
  std::optional<Run> add(std::uint64_t offset, Bytes data, std::uint64_t end);

 private:
  // These need mutex_.
  ByteRange first_gap(ByteRange within) const;
  Run insert(Run run);

  std::mutex mutex_;                   // Guards runs_.
  std::map<std::uint64_t, Run> runs_;  // By their ends. None touches another.
};

}  // namespace headrace::zip
