// How stored numbers stand for values, and the conversions between two such encodings.
#pragma once

#include <string>

#include "engine/view/conversion.h"
#include "headrace/array.h"
#include "meaning/meaning.h"

namespace headrace {

struct ValueEncoding {
  bool is_scaled() const { return packing.scale != 1 || packing.offset != 0; }
  // The missing values apart from NaN, which is missing whatever the attributes say.
  std::vector<Fill> markers() const;

  DataType type;
  Packing packing = {};
  std::vector<Fill> missing = {};
};

// `meaning` is the array's. In Zarr v2, the missing value of a packed array is its fill value.
ValueEncoding encoding_of(const Metadata& array, const Meaning& meaning);

// The type that CF unpacks the array to. As in xarray, that is float32 only if no digit is lost.
DataType unpacked_type(const Metadata& array, const ValueEncoding& encoding);
// The encoding of the plain values as a floating `type`, with NaN for what is missing.
ValueEncoding unpacked_encoding(const ValueEncoding& encoding, const DataType& type);

// Returns the conversion that keeps the values' meaning. The types must be convertible, and the
// units must be the same or else both be units of time.
Conversion conversion_between(const ValueEncoding& from, const ValueEncoding& to);
// Whether that conversion turns every integer into a whole number, so that nothing is rounded.
bool is_lossless(const Conversion& conversion);

// Changes the type and the attributes of an array from one encoding to another.
void write_encoding(const ValueEncoding& from, const ValueEncoding& to, Metadata& array);

// Removes CF's actual_range, and optionally the valid range, which may not hold for other values.
void erase_ranges(Metadata& array, bool valid_too);

// Throws ErrorKind::invalid_argument if the same number stands for different CF flags in the two.
void require_same_flags(const Array& array, const Array& other);

// How the stored values of one array would mean something else in another.
struct EncodingDifference {
  enum class Part { packing, units, calendar, missing };

  // Such as "has the add_offset 260, but `other` has 300".
  std::string describe(const std::string& other) const;

  Part part;
  std::string attribute;
  std::string own_value;
  std::string other_value;
};
// Returns the first difference, where one in the calendar or the units comes before others. A
// source that says nothing of a part is taken to agree in it.
std::optional<EncodingDifference> encoding_difference(const ValueEncoding& source,
                                                      const ValueEncoding& target);

}  // namespace headrace
