#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/os/os.h"
#include "runtime/call.h"

namespace headrace {

// Buffers an object's bytes on their way to or from a server. Up to `memory_limit` they are in
// memory, and beyond that in an unnamed file in the call's scratch folder. Thread-safe, but all
// writes must end before the first read.
class Spool {
 public:
  explicit Spool(const Call& call, std::size_t memory_limit = 64 * kKiB)
      : scratch_(call.options().scratch), memory_limit_(memory_limit) {}

  void write(std::uint64_t offset, Bytes data);

  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, MutableBytes out) const;

 private:
  const std::optional<std::string> scratch_;
  const std::size_t memory_limit_;
  std::mutex mutex_;  // Guards all below, while writing goes on.
  std::uint64_t size_ = 0;
  std::vector<std::byte> memory_;
  std::optional<os::File> file_;
};

}  // namespace headrace
