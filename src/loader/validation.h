// What arrays say of their values beyond a shape and a type, and must agree on to share a batch.
#pragma once

#include <string>
#include <vector>

#include "loader/field_layout.h"

namespace headrace::loading {

LoaderOptions resolve_options(LoaderOptions options);

// Of an array's attributes, those that say what its stored numbers stand for.
std::string encoding_attributes(const std::string& attributes);

// Throws if dimension names show that some array's axes are in another order than those of the
// first store, or than those of another field.
void require_same_axes(const std::vector<FieldLayout>& layouts);

// Warns, once at most, if a number stands for different values in different stores.
void warn_if_encodings_differ(const FieldLayout& layout, const Call& call);

}  // namespace headrace::loading
