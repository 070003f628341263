#pragma once

#include <string>

#include "base/fail.h"
#include "codec/codec.h"

namespace headrace {

// The base of codecs for formats that are only read, such as HDF5 and NetCDF. They decode whole
// chunks, and Zarr has no name for them.
class DecodeOnlyCodec : public Codec {
 public:
  explicit DecodeOnlyCodec(std::string name, Role role = Role::internal)
      : name_(std::move(name)), role_(role) {}

  Role role() const override { return role_; }
  std::string name() const override { return name_; }
  std::string label() const override { return name_; }
  std::string configuration(Dialect /*dialect*/) const override { return "{}"; }

  CodecTraits traits(std::size_t size) const override {
    return {.grain = size,
            .scan_memory = Buffer::footprint(max_encoded(size)) + Buffer::footprint(size),
            .decode_cost = 1};
  }

  std::size_t encode(Bytes /*in*/, bool /*split*/, MutableBytes /*out*/,
                     Workspace& /*workspace*/) const final {
    fail(ErrorKind::unsupported, "the codec {} can only be read", name_);
  }

 private:
  std::string name_;
  Role role_;
};

}  // namespace headrace
