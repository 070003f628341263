// The compression methods of zip entries. Errors give the cause alone.
#pragma once

#include <memory>

#include "store/zip/records.h"

namespace headrace::zip {

inline constexpr std::uint16_t kStored = 0;

class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  // Takes what it has used off the front of both, neither of which may be over 1 GiB. True at the
  // end of the stream.
  virtual bool step(Bytes& in, MutableBytes& out) = 0;
  // If not, nothing shows where the stream ends but the size that it should give.
  virtual bool marks_end() const { return true; }
};

// Throws ErrorKind::unsupported for a method that we lack.
void require_method(const Place& place);
std::unique_ptr<Decoder> make_decoder(const Place& place);
// The most that it takes.
std::size_t decoder_memory(const Place& place);

}  // namespace headrace::zip
