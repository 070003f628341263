// Checks a loader's options, and that its arrays are compatible in more than shape and type.
#pragma once

#include <string>
#include <vector>

#include "loader/field_layout.h"

namespace headrace::loading {

// Refuses options that are invalid whatever the stores hold, and fills in the defaults of
// sample_ndim, stride and block. Random patches get an exact shuffle.
LoaderOptions resolve_options(LoaderOptions options);

void require_valid_rank(std::int64_t rank, std::int64_t world_size);

// Keeps only those of an array's JSON attributes that say what its stored numbers mean.
std::string encoding_attributes(const std::string& attributes);

// Throws if dimension names show that some array's axes are in another order than those of the
// first store, or than those of another field.
void require_same_axes(const std::vector<FieldLayout>& layouts);

// Warns, at most once, if the same stored number means different values in different stores.
void warn_if_encodings_differ(const FieldLayout& layout, const Call& call);

}  // namespace headrace::loading
