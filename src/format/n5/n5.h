#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

// Holds an array's metadata and its attributes side by side.
inline constexpr const char* kN5Attributes = "attributes.json";
// A container's root states it. Readers refuse a later version than they know, and nothing that we
// write needs one.
inline constexpr const char* kN5Version = "2.0.0";

bool is_n5_array(const Json& document);
// Whether N5 keeps this name for itself.
bool is_n5_key(std::string_view name);

// Throws ErrorKind::invalid_argument, for an attribute with such a name.
[[noreturn]] void refuse_n5_attribute(std::string_view name);
// The same unless a group may have these attributes. It may use N5's other names, as the levels of
// a pyramid do, so long as it does not look like an array.
void check_n5_group(const Json& attributes);
// The user's attributes in a group's document, as in Metadata.
std::string n5_group_attributes(Json document);

Metadata parse_n5(const Json& document);
Json n5_document(const Metadata& metadata);

// For a new array: renames the attributes to which readers give another meaning, and drops
// dimension names that they would refuse, with a warning.
void fit_n5_attributes(Json& attributes, Metadata& metadata, const Call& call);

// From the value of "compression". Null for raw.
CodecPointer parse_n5_compression(const Json& compression, const DataType& type);
// The codec that N5 has for the same compression, or null.
CodecPointer n5_codec_like(const Codec& codec, const DataType& type);
// Throws ErrorKind::invalid_argument unless N5 can hold such an array.
void check_n5(const DataType& type, const Shape& chunks);

}  // namespace headrace
