// Chooses the version of OME-Zarr that a copy writes.
//
// While a DatasetModel is edited, its images are in the form of 0.4 or 0.5, whatever their version:
// each entry of "multiscales" has "axes", and each level has a scale and perhaps a translation.
// convert_ome() brings a source into that form, and write_ome_version() is the last step.
#pragma once

#include <string>
#include <string_view>

#include "dataset/dataset_model.h"
#include "format/zarr/ome_attributes.h"

namespace headrace {

// Returns the layout's format, or the one that `options.ome_version` implies. Throws
// ErrorKind::invalid_argument if that version is unknown, or if the layout or the name of the
// destination contradicts it.
std::string format_for_ome_version(const CopyOptions& options, std::string_view destination);

// Rewrites all OME-Zarr groups in `version`, which must suit the dataset's format. If it is empty,
// Zarr v2 gets 0.4, and in Zarr v3 a source of 0.6 stays 0.6 and any other gets 0.5. Warns of what
// the version has no place for, and throws ErrorKind::unsupported if an image would be misplaced.
void write_ome_version(DatasetModel& dataset, std::string_view version, Call& call);

}  // namespace headrace
