// The views of view/array_view.h, which also carry what the groups above the array say about it.
#pragma once

#include "dataset/parent_meaning.h"
#include "view/array_join.h"

namespace headrace {

Array select_array(const Array& array, const Selection& selection);
Array cast_array(const Array& array, const DataType& type);
// `meaning` is the array's. Without a type, CF decides.
Array unpack_array(const Array& array, const Meaning& meaning, const std::optional<DataType>& type);
// The result of a join along `axis`, whose first source is `first`.
Array joined_in_context(const JoinedArray& joined, const Array& first, const JoinAxis& axis);
// An array whose values are those in the caller's memory, which must outlive it.
Array array_in_memory(const View& view);

// Returns the axis with this name, or else with this number, if there is one.
std::optional<int> find_axis(const AxisList& axes, const std::string& name);
// Throws ErrorKind::invalid_argument, with the names that the array or group `owner` does have.
[[noreturn]] void refuse_axis(const std::string& owner, const std::string& name,
                              const std::vector<std::string>& known);
// As find_axis(), but throws if there is none.
int require_axis(const AxisList& axes, const std::string& name, const std::string& owner);
// Adds `by_name` to `by_position`, for an array with these axes.
Selection combine_selections(const Selection& by_position, const NamedSelection& by_name,
                             const AxisList& axes, const std::string& owner);

}  // namespace headrace
