// Stands in for libtiff's decoders when HEADRACE_LIBTIFF is off. Other compressions need none.
#include "base/fail.h"
#include "codec/tiff/libtiff_codec.h"

namespace headrace::tiff {

bool libtiff_supports(std::uint64_t /*compression*/) { return false; }

CodecPointer libtiff_codec(const PageLayout& page) {
  fail(ErrorKind::unsupported, "{} was left out of this build of headrace", page.coding.label);
}

}  // namespace headrace::tiff
