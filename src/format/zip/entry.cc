#include "format/zip/entry.h"

#include <array>
#include <vector>

#include "base/checksum.h"
#include "format/zip/entry_cache.h"

namespace headrace::zip {
namespace {

// If the reads cover all of an entry but its start, such as a .npy header that an earlier call
// read, up to this many bytes are read again to complete the CRC.
constexpr std::uint64_t kMaxRereadSize = 64 * kKiB;

// An uncompressed entry, of which any range can be read directly.
class StoredEntry final : public EntryObject {
 public:
  using EntryObject::EntryObject;

  bool checks_version() const override { return whole_->checks_version(); }

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    HEADRACE_ASSERT(offset + out.size() <= size());
    if (out.empty()) return;
    if (out.size() == size()) return read_all(out, call);
    whole_->read(data_offset(call) + offset, out, call);
    accumulate_crc(offset, out, call);
  }

 private:
  std::atomic<std::uint16_t>& known_header() const {
    return archive_.directory->header_size(file_);
  }

  std::uint64_t data_offset(Call& call) const {
    if (const std::uint16_t known = known_header(); known != 0) return info_.offset + known;
    std::array<std::byte, kLocalHeaderSize> start = {};
    whole_->read(info_.offset, start, call);
    const std::uint64_t found = header_size(start);
    if (found <= UINT16_MAX) known_header() = static_cast<std::uint16_t>(found);
    return info_.offset + found;
  }

  void read_all(MutableBytes out, Call& call) const {
    // The CRC shows whether the guess was right, which saves the request for the header.
    const std::uint64_t guess = info_.offset + info_.likely_header_size;
    if (known_header() == 0 && info_.likely_header_size != 0) {
      whole_->read(guess, out, call);
      if (crc32(out) == info_.crc) return;
    }
    whole_->read(data_offset(call), out, call);
    check_crc(crc32(out));
  }

  void accumulate_crc(std::uint64_t offset, Bytes data, Call& call) const {
    const std::shared_ptr<EntryState> state = cached_entry_state(&archive_, info_, call);
    auto run = state->crc.add(offset, data, size());
    if (run && run->range.offset > 0 &&
        run->range.offset <= std::min(kMaxRereadSize, run->range.size / 16)) {
      std::vector<std::byte> start(run->range.offset);
      whole_->read(data_offset(call), start, call);
      run = state->crc.add(0, start, size());
    }
    if (run && run->range.offset == 0) check_crc(run->crc);
  }
};

}  // namespace

Archive::Archive(PinnedFile container, Call& call)
    : file(std::move(container)), directory(Directory::read(file, call)) {}

Archive::~Archive() { forget_entry_states(this); }

std::string EntryObject::name() const {
  return fmt::format("{}/{}", archive_.file.name(), archive_.directory->key(file_));
}

std::uint64_t EntryObject::header_size(Bytes start) const {
  const std::uint64_t size =
      kLocalHeaderSize + load<std::uint16_t>(&start[26]) + load<std::uint16_t>(&start[28]);
  if (!as_text(start).starts_with("PK\3\4") || load<std::uint16_t>(&start[8]) != info_.method ||
      info_.offset + size + info_.stored_size > whole_->size()) {
    fail(ErrorKind::damaged, "{}: is not where the zip directory says", name());
  }
  return size;
}

void EntryObject::check_crc(std::uint32_t found) const {
  if (found == info_.crc) return;
  fail(ErrorKind::damaged, "{}: fails the zip archive's CRC checksum", name());
}

std::unique_ptr<Object> open_stored(const Archive& archive, const Directory::File& file,
                                    Call& call) {
  return std::make_unique<StoredEntry>(archive, file, call);
}

}  // namespace headrace::zip
