#include "headrace/detail/attribute_types.h"

#include "node/array_state.h"

namespace headrace {

std::string attribute_types(const Array& array) { return array.state().metadata.attribute_types; }

}  // namespace headrace
