// The first steps of rebuild_ome_pyramids(), for callers that also need them by themselves.
#pragma once

#include <set>
#include <string>

#include "dataset/dataset_model.h"

namespace headrace {

// Returns the paths of the coarser levels that rebuild_ome_pyramids() replaces, whether or not the
// arrays exist. A level is not among them if it lies outside its image, or if an image still needs
// it.
std::set<std::string> replaced_levels(const DatasetModel& dataset);
// Removes the array, and also its group if that has no other members and no attributes.
void remove_level(const std::string& path, DatasetModel& dataset);

}  // namespace headrace
