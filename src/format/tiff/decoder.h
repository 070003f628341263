#pragma once

#include "base/fail.h"
#include "codec/codec.h"

namespace headrace::tiff {

// The base of TIFF's codecs, which implement only scan(). That suffices because such a codec is
// alone in its chain, and a copy never keeps it.
class Decoder : public Codec {
 public:
  std::string name() const final { return "tiff." + label(); }
  std::string configuration(Dialect /*dialect*/) const final { return "{}"; }
  std::size_t encode(Bytes /*in*/, bool /*split*/, MutableBytes /*out*/,
                     Workspace& /*workspace*/) const final {
    assertion_failed("TIFF is never written", __FILE__, __LINE__);
  }
  Bytes decode(Bytes /*in*/, std::size_t /*capacity*/, Workspace::Use /*use*/,
               Workspace& /*workspace*/) const final {
    assertion_failed("a TIFF codec is alone in its chain", __FILE__, __LINE__);
  }
};

}  // namespace headrace::tiff
