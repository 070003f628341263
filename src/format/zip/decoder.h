// The compression methods of zip entries. Errors do not name the entry, so the caller must.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "codec/decompressor.h"
#include "format/zip/records.h"

namespace headrace::zip {

inline constexpr std::uint16_t kStored = 0;

// Throws ErrorKind::unsupported for a method that we lack.
void require_method(const EntryInfo& info);

// Decodes one compressed entry from its start, with the decompressor of its method.
class EntryDecoder {
 public:
  // The most memory that a decoder for this entry takes. It is charged to no reservation, so the
  // store must report it in Store::read_memory().
  static std::size_t memory(const EntryInfo& info);

  // The method must have passed require_method().
  EntryDecoder(const EntryInfo& info, Call& call);

  // Consumes from the front of `in` and fills the front of `out`, shortening both. `out` must not
  // be empty. Returns true once it is certain that the entry has ended.
  bool step(Bytes& in, MutableBytes& out);
  // Whether the compressed stream marks its own end. If not, only the size in the directory does.
  bool marks_end() const;

 private:
  // Returns false if `in` ends before the header does.
  bool consume_lzma_header(Bytes& in, MutableBytes& out);

  const EntryInfo& info_;
  const std::unique_ptr<const Decompressor> decompressor_;
  Workspace workspace_;
  StreamDecoder decoder_;
  std::vector<std::byte> lzma_header_;  // As much of it as has arrived.
};

}  // namespace headrace::zip
