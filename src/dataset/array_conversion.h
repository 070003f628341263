// Carries the Meaning of arrays from the source of a copy to its destination.
#pragma once

#include "dataset/dataset_model.h"
#include "dataset/parent_meaning.h"

namespace headrace {

// Returns CopyOptions::dims, with a word such as "tzyx" split into its letters if it has as many as
// one of `ranks`.
std::vector<std::string> axis_names(const std::vector<std::string>& dims,
                                    std::initializer_list<std::size_t> ranks);
// Returns the meaning of the values that are copied to `array`: that of its source, with
// CopyOptions::dims applied, and then the selection.
MeaningInContext read_source_meaning(const ArrayModel& array, const CopyOptions& options,
                                     DatasetModel& dataset, Call& call);
// Gives the array the dimension names and attributes that state `meaning` in the dataset's format.
// `original` is the array before any transposition.
void write_array_meaning(const Meaning& meaning, const ArrayModel& original, ArrayModel& array,
                         const DatasetModel& dataset);

// Makes the empty `dataset` the plain copy of one array. `joins_group` tells whether the
// destination lies in a group.
void add_single_array(ArrayModel array, const CopyOptions& options, bool joins_group,
                      DatasetModel& dataset, Call& call);
// Returns the plain copy of a group in `format`. write_ome_version() must follow.
DatasetModel converted_dataset(const Tree& tree, Format format, Call& call);

}  // namespace headrace
