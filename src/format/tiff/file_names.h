// What the names of a folder's files say: their order, and the axes along which they lie.
#pragma once

#include "format/tiff/descriptions.h"

namespace headrace::tiff {

// Sorts by the numbers in the names, so that z9 comes before z10, z0.25 before z0.5, and z-1 before
// z0. All names together decide whether '.' is a decimal point and '-' a sign, or separators.
void sort_file_names(std::vector<std::string>& names);

struct NamedAxes {
  // The sorted files lie along these in C order. The letter is T, C or Z, R for stage positions,
  // and F if the names do not tell.
  Axes axes;
  std::vector<std::string> channels = {};  // The names of the channels, if they are spelled out.
};

// Finds an axis for each part in which the sorted names differ, as in img_c0_z3.tif. Returns
// nothing if there are several, and they do not form a full grid.
std::optional<NamedAxes> axes_in_names(const std::vector<std::string>& names);

}  // namespace headrace::tiff
