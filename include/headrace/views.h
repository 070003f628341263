// Views: read-only arrays and groups that hold no values, and read them from others on demand. A
// view goes wherever a stored array or group does. What the values mean follows them: coordinates,
// channels, the voxel size, the position, and the levels and labels of an image.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/group.h"

namespace headrace {

// An array or a group, open or not.
using NodeOrLocation = std::variant<Location, Array, Group>;
// A location among these may be a pattern with *, **, ? or [...], which stands for its matches in
// the order of the numbers in their names, or "@" and the name of a file with one location a line.
using Sources = std::vector<NodeOrLocation>;

// In a group, this selects from every array that has one of the axes. A selection by position
// counts the axes of its largest array.
ArrayOrGroup select(const ArrayOrGroup& node, const Selection& by_position,
                    const NamedSelection& by_name = {}, const RunOptions& run = {});

// Casts the stored numbers as NumPy does, except that reading a value which the type cannot hold
// throws ErrorKind::overflow. In a group, coordinates and labels keep their types.
ArrayOrGroup astype(const ArrayOrGroup& node, const DataType& type, const RunOptions& run = {});

// Applies CF's scale_factor and add_offset, and turns missing values into NaN. The type must be a
// floating one. By default it is float64, or float32 if that loses no digit. In a group, only the
// variables that have any of those change.
ArrayOrGroup unpack(const ArrayOrGroup& node, const std::optional<DataType>& type = {},
                    const RunOptions& run = {});

// These open the sources concurrently, and throw ErrorKind::invalid_argument for the first that
// does not fit. Sources that differ in their packing are unpacked, and times are rebased to the
// first one's origin. In groups, the arrays that are not joined must be equal, so those are read.

// Joins along an axis that the sources have. `axis` is its name, or its number as text.
ArrayOrGroup concat(const Sources& sources, const std::string& axis, const RunOptions& run = {});
// Joins along a new first axis with this name.
ArrayOrGroup stack(const Sources& sources, const std::string& axis, const RunOptions& run = {});

}  // namespace headrace
