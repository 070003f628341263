// The codecs scale_offset and cast_value of the zarr-extensions registry. Unlike numcodecs' filters
// they exist only in Zarr v3, spell their settings as fill values, and apply to the fill value too.
#pragma once

#include <limits>
#include <optional>
#include <span>

#include "codec/item_codec.h"
#include "codec/numbers.h"
#include "format/metadata.h"

namespace headrace {

CodecPointer scale_offset_codec(const Json& configuration, const DataType& type);
CodecPointer cast_value_codec(const Json& configuration, const DataType& type,
                              const DataType& stored);

bool is_value_filter(const Codec& codec);
// What such filters at the start of `codecs` make of the fill value. Nothing if there are none.
std::optional<Fill> filtered_fill(const std::vector<CodecPointer>& codecs, const Fill& fill);

// Holds every value of every real type exactly.
using ExactNumber = long double;
static_assert(std::numeric_limits<ExactNumber>::digits >= 64);

// The values of a real type.
struct NumberRange {
  // Throws ErrorKind::unsupported for any other type.
  NumberRange(const DataType& type, std::string_view codec);

  bool contains(ExactNumber value) const { return value >= lowest && value <= max; }
  // Parses a value that is spelled as a fill value is.
  ExactNumber parse(const Json& value) const;
  // These take up to kNumberBatch values. Those to store must be values of the type.
  void load(const std::byte* from, std::span<ExactNumber> values) const;
  void store(std::span<const ExactNumber> values, std::byte* to) const;

  DataType type;
  NumberType number;
  ExactNumber lowest;  // These two are finite.
  ExactNumber max;
  int mantissa_bits;  // Without the leading one.
  int min_exponent = 0;
  bool has_infinity = false;
};

// The base of the two codecs.
class ValueFilter : public ItemCodec {
 public:
  Role role() const final { return Role::filter; }
  ItemType output(const ItemType& /*input*/) const final { return {encoded_.type}; }
  std::string name() const final { return name_; }
  std::string label() const final { return name_; }
  std::string configuration(Dialect /*dialect*/) const final { return configuration_; }

  virtual Fill encode_fill(const Fill& fill) const;

 protected:
  enum class Direction { encode, decode };

  // Throws unless the configuration has only these keys.
  ValueFilter(std::string name, const Json& configuration,
              std::initializer_list<std::string_view> keys, const DataType& decoded,
              const DataType& encoded);

  // Converts up to kNumberBatch values.
  virtual void convert(Direction direction, const std::byte* from, std::byte* to,
                       std::size_t count) const = 0;
  // Throws for a value whose result the type cannot hold.
  [[noreturn]] void refuse(Direction direction, ExactNumber value) const;

  const std::string name_;
  const NumberRange decoded_;
  const NumberRange encoded_;

 private:
  void encode_items(const std::byte* from, std::byte* to, std::size_t count) const final;
  void decode_items(const std::byte* from, std::byte* to, std::size_t count) const final;

  const std::string configuration_;
};

}  // namespace headrace
