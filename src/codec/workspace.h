#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/call.h"

namespace headrace {

// One thread's codec buffers and library contexts, which are reused from chunk to chunk. Each
// buffer is allocated on first use and charged to the job's reservation. Not thread-safe.
class Workspace {
 public:
  // There is one buffer for each use.
  enum class Use {
    head,            // The start of a stored chunk.
    input,           // Any other part of it.
    table,           // A blosc frame's block offsets.
    piece,           // Decoded bytes.
    block,           // One blosc block, rearranged.
    intermediate_0,  // What one codec of a chain passes to the next.
    intermediate_1,  // The same, since the two alternate.
    encoded,         // Chunks on their way to the store, or values to a scratch file.
    merge,           // Chunks on their way from an old shard to its new one.
    decompressor,    // A library's state for decoding: see reserve().
    compressor,      // The same for encoding.
    count
  };

  Workspace(MemoryReservation& reservation, Call& call) : reservation_(reservation), call_(call) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  MemoryReservation& reservation() const { return reservation_; }
  Call& call() const { return call_; }

  // The first `size` bytes of the buffer for this use. If it has to grow, its contents are lost and
  // earlier results become invalid.
  MutableBytes buffer(Use use, std::size_t size);
  // Charges for memory that a library is about to allocate by itself. Each use is charged for the
  // largest size that it has reserved.
  void reserve(Use use, std::size_t size);

  // A second workspace, for a codec that runs a chain of its own and must keep its buffers
  // meanwhile.
  Workspace& inner();

  // This workspace's one object of type T, such as a library's context. It is created on first use.
  template <typename T>
  T& context() {
    static constexpr char kTag = 0;
    for (const auto& [tag, held] : contexts_) {
      if (tag == &kTag) return *static_cast<T*>(held.get());
    }
    return *static_cast<T*>(contexts_.emplace_back(&kTag, std::make_shared<T>()).second.get());
  }

 private:
  static constexpr auto kUses = static_cast<std::size_t>(Use::count);

  MemoryReservation& reservation_;
  Call& call_;
  std::array<Buffer, kUses> buffers_;
  std::array<std::size_t, kUses> reserved_{};
  std::vector<std::pair<const void*, std::shared_ptr<void>>> contexts_;
  std::unique_ptr<Workspace> inner_;
};

}  // namespace headrace
