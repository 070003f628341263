#include "format/zip/entry.h"

#include "format/zip/entry_cache.h"

namespace headrace::zip {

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

}  // namespace headrace::zip
