// Stands in for libtiff and OpenJPEG when HEADRACE_LIBTIFF is off. Other compressions need neither.
#include "base/fail.h"
#include "codec/tiff/jpeg2000.h"
#include "codec/tiff/libtiff_codec.h"

namespace headrace::tiff {

bool libtiff_supports(std::uint64_t /*compression*/) { return false; }

CodecPointer libtiff_codec(const PageLayout& page) {
  fail(ErrorKind::unsupported, "{} was left out of this build of headrace", page.coding.label);
}

CodecPointer jpeg2000_codec(const PageLayout& page, bool /*swapped*/) {
  return libtiff_codec(page);
}

}  // namespace headrace::tiff
