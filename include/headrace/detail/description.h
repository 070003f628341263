// Sources that are not stored anywhere, such as the result of a computation.
#pragma once

#include <map>
#include <string>

#include "headrace/group.h"

namespace headrace {

// The arrays and groups of a source. The keys are paths such as "a/b", and
// the root's is empty. Every group above a member must be present.
struct SourceDescription {
  // The layout is what a copy keeps by default. Its format is ignored, and a codec that cannot be
  // written gives way to the default one. Attributes follow the conventions of Zarr v3, but may
  // hold bare NaN and Infinity.
  std::map<std::string, ArraySpec> arrays;
  // For each of those: an array of its shape and type, such as a computed_array(), with its values.
  std::map<std::string, Array> values;
  std::map<std::string, std::string> groups;  // The attributes of each, as a JSON object.
};

// Returns the root as a view. Nothing is read or written.
ArrayOrGroup describe_source(const SourceDescription& description, const RunOptions& run = {});

// Returns the key in SourceDescription::arrays of an array from such a source, for example of
// ExternallyWrittenCopy::PendingArray::model.
std::string described_path(const Array& array);

}  // namespace headrace
