// Reads and writes N5 metadata. N5 lists axes fastest first, so shapes and names are reversed here.
#pragma once

#include "base/json.h"
#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

// Holds an array's metadata and its attributes side by side.
inline constexpr const char* kN5Attributes = "attributes.json";
// The version that we state in a container's root. Readers refuse versions later than they know,
// and nothing that we write needs a later one.
inline constexpr const char* kN5Version = "2.0.0";

bool is_n5_array(const Json& document);
// Whether N5 reserves this attribute name.
bool is_n5_key(std::string_view name);

// Throws ErrorKind::invalid_argument, for an attribute with such a name.
[[noreturn]] void refuse_n5_attribute(std::string_view name);
// Throws ErrorKind::invalid_argument unless a group may have these attributes. A group may use
// reserved names other than "n5", as the levels of a pyramid do, if it does not then look like an
// array.
void check_n5_group(const Json& attributes);
// The user's attributes in a group's document, as in Metadata.
std::string n5_group_attributes(Json document);

Metadata parse_n5(const Json& document);
Json n5_document(const Metadata& metadata);

// For a new array: renames the attributes to which readers give another meaning, and drops
// dimension names that they would refuse, with a warning.
void fit_n5_attributes(Json& attributes, Metadata& metadata, const Call& call);

// Makes the codec for the value of "compression". Returns null for "raw".
CodecPointer parse_n5_compression(const Json& compression, const DataType& type);
// The codec that N5 has for the same compression, or null.
CodecPointer n5_codec_like(const Codec& codec, const DataType& type);
// Throws ErrorKind::invalid_argument unless N5 can hold such an array.
void check_n5(const DataType& type, const Shape& chunks);

}  // namespace headrace
