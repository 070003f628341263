#pragma once

#include <vector>

#include "loader/field_layout.h"

namespace headrace::loading {

// The most that the arrays hold once they are open.
std::uint64_t memory_of(const std::vector<FieldArray>& arrays);

// For each field, its array in each store.
std::vector<std::vector<FieldArray>> open_fields(const std::vector<Loader::Input>& stores,
                                                 const std::vector<LoaderField>& fields,
                                                 Call& call);

}  // namespace headrace::loading
