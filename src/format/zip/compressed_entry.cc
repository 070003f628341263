#include <algorithm>
#include <array>
#include <vector>

#include "base/checksum.h"
#include "base/strings.h"
#include "format/zip/decoder.h"
#include "format/zip/entry.h"
#include "format/zip/entry_cache.h"
#include "headrace/text.h"
#include "runtime/scratch.h"

namespace headrace::zip {
namespace {

// How many compressed bytes are fetched at a time. The remote window is larger, trading memory for
// fewer requests.
constexpr std::size_t kLocalWindow = 128 * kKiB;
constexpr std::size_t kRemoteWindow = 4 * kMiB;
// The allowance for an entry's local header, whose size is not known before it is read.
constexpr std::size_t kLocalHeaderAllowance = 1 * kKiB;
// How many bytes are inflated and checksummed at a time.
constexpr std::size_t kSlice = 256 * kKiB;
// A read within this many bytes of the start, such as of a file's header, inflates only that far.
// After kMaxPeeks such reads, the entry is inflated whole, since each of them starts from the
// beginning.
constexpr std::size_t kMaxPeekSize = 64 * kKiB;
constexpr int kMaxPeeks = 2;
// Up to this size, inflating again is cheaper than a scratch file.
constexpr std::size_t kMinScratchCopySize = 64 * kKiB;

std::size_t window_size(const Archive& archive, const EntryInfo& info) {
  const std::size_t header = std::max<std::size_t>(info.likely_header_size, kLocalHeaderAllowance);
  return std::min<std::uint64_t>(header + info.stored_size,
                                 archive.file.remote() ? kRemoteWindow : kLocalWindow);
}

// A compressed entry, which can only be inflated from its start. A read of all of it inflates
// straight into the caller's buffer. For reads of parts it is inflated once: into memory if it is
// small, and into a scratch file if it is large or keeps being reopened.
class CompressedEntry final : public EntryObject {
 public:
  using EntryObject::EntryObject;

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    HEADRACE_ASSERT(offset + out.size() <= size());
    if (out.empty()) return;
    if (!ready_ && out.size() == size()) return Stream(*this, SIZE_MAX, call).read(out);
    const std::uint64_t end = offset + out.size();
    if (!ready_ && end <= std::min<std::uint64_t>(kMaxPeekSize, size() / 4) &&
        peeks_++ < kMaxPeeks) {
      std::vector<std::byte> start(end);
      Stream(*this, end + 4 * kLocalHeaderAllowance, call).read(start);
      std::ranges::copy(Bytes(start).last(out.size()), out.begin());
      return;
    }
    if (!ready_) inflate(call);
    if (!inflated_.empty()) {
      std::ranges::copy(Bytes(inflated_).subspan(offset, out.size()), out.begin());
    } else if (!state_->copy || state_->copy->read(offset, out) != out.size()) {
      fail(ErrorKind::io, "{}: its copy in the scratch folder was cut short", name());
    }
  }

 private:
  // Yields the inflated bytes in order. After the last of them, it checks the size and the CRC.
  class Stream {
   public:
    Stream(const CompressedEntry& entry, std::size_t first_request, Call& call)
        : entry_(entry),
          call_(call),
          window_size_(window_size(entry.archive_, entry.info_)),
          window_(std::make_unique_for_overwrite<std::byte[]>(window_size_)),
          decoder_(entry.info_, call),
          rest_{entry.info_.offset, entry.whole_->size() - entry.info_.offset} {
      fetch(std::min(first_request, window_size_));
      const std::uint64_t header = entry.header_size(in_);
      in_ = in_.subspan(std::min<std::uint64_t>(header, in_.size()));
      in_ = in_.first(std::min<std::uint64_t>(entry.info_.stored_size, in_.size()));
      rest_ = {entry.info_.offset + header + in_.size(), entry.info_.stored_size - in_.size()};
    }

    void read(MutableBytes out) {
      for (std::size_t done = 0; done < out.size(); done += kSlice) {
        const MutableBytes slice = out.subspan(done, std::min(kSlice, out.size() - done));
        if (!fill(slice)) {
          fail(ErrorKind::damaged, "{}: inflates to less than the {} that the zip declares",
               entry_.name(), counted(entry_.size(), "byte"));
        }
        crc_ = crc32(slice, crc_);
      }
      position_ += out.size();
      if (position_ < entry_.size()) return;
      if (std::array<std::byte, 1> more = {}; decoder_.marks_end() && fill(more)) {
        fail(ErrorKind::damaged, "{}: inflates to more than the {} that the zip declares",
             entry_.name(), counted(entry_.size(), "byte"));
      }
      entry_.check_crc(crc_);
    }

   private:
    void fetch(std::size_t max_size) {
      const MutableBytes buffer(window_.get(), std::min<std::uint64_t>(max_size, rest_.size));
      entry_.whole_->read(rest_.offset, buffer, call_);
      rest_ = {rest_.offset + buffer.size(), rest_.size - buffer.size()};
      in_ = buffer;
    }

    // False if the stream ends first.
    bool fill(MutableBytes out) {
      while (!out.empty() && !ended_) {
        call_.check();
        if (in_.empty() && rest_.size > 0) fetch(window_size_);
        const std::size_t before = in_.size() + out.size();
        try {
          ended_ = decoder_.step(in_, out) || in_.size() + out.size() == before;
        } catch (const Error& error) {
          rethrow_with_name(entry_.name(), error);
        }
      }
      return out.empty();
    }

    const CompressedEntry& entry_;
    Call& call_;
    const std::size_t window_size_;
    const std::unique_ptr<std::byte[]> window_;
    EntryDecoder decoder_;
    ByteRange rest_;  // What is yet to be fetched.
    Bytes in_;
    bool ended_ = false;
    std::uint64_t position_ = 0;
    std::uint32_t crc_ = 0;
  };

  // Locks the mutex, and polls for interrupts while it waits.
  static std::unique_lock<std::timed_mutex> lock_interruptibly(std::timed_mutex& mutex,
                                                               Call& call) {
    // It waits on the system clock, because ThreadSanitizer does not see a wait on the steady one.
    constexpr auto kInterruptPollInterval = std::chrono::milliseconds(25);
    while (!mutex.try_lock_until(std::chrono::system_clock::now() + kInterruptPollInterval))
      call.check();
    return {mutex, std::adopt_lock};
  }

  void inflate(Call& call) const {
    const auto lock = lock_interruptibly(mutex_, call);
    if (ready_) return;
    if (size() > kMinScratchCopySize) state_ = cached_entry_state(&archive_, info_, call);
    if (!state_ || (size() <= kMaxInMemorySize && !state_->inflated_before.exchange(true))) {
      inflated_.resize(size());
      Stream(*this, SIZE_MAX, call).read(inflated_);
    } else {
      inflated_ = {};
      copy_once(*state_, call);
    }
    ready_ = true;
  }

  void copy_once(EntryState& state, Call& call) const {
    if (state.copied) return;
    const auto lock = lock_interruptibly(state.mutex, call);
    if (state.damage) std::rethrow_exception(state.damage);
    try {
      if (!state.copy) state.copy = copy_to_scratch(call);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::damaged) state.damage = std::current_exception();
      throw;
    }
    state.copied = true;
  }

  os::File copy_to_scratch(Call& call) const {
    const std::string folder = scratch_folder(call);
    if (size() > os::file_system(os::absolute(folder)).free_bytes) {
      fail(ErrorKind::io,
           "{}: inflates to {}, for which {} has no room. Name another folder with --scratch.",
           name(), format_size(size()), folder);
    }
    os::File file = os::File::temporary(folder);
    Stream stream(*this, SIZE_MAX, call);
    std::vector<std::byte> slice;
    for (std::uint64_t done = 0; done < size(); done += kSlice) {
      slice.resize(std::min<std::uint64_t>(kSlice, size() - done));
      stream.read(slice);
      file.write(done, slice);
    }
    call.counters().bytes_spilled += size();
    return file;
  }

  mutable std::atomic<int> peeks_ = 0;
  mutable std::timed_mutex mutex_;  // Guards inflated_ and state_ until ready_ is set.
  mutable std::vector<std::byte> inflated_;
  mutable std::shared_ptr<EntryState> state_;
  mutable std::atomic<bool> ready_ = false;
};

}  // namespace

std::unique_ptr<Object> open_compressed(const Archive& archive, const Directory::File& file,
                                        Call& call) {
  return std::make_unique<CompressedEntry>(archive, file, call);
}

std::size_t inflating_memory(const Archive& archive, const EntryInfo& info) {
  return window_size(archive, info) + EntryDecoder::memory(info) +
         (info.size <= kMaxInMemorySize ? info.size : kSlice);
}

}  // namespace headrace::zip
