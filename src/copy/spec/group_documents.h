// Builds the metadata documents of a new dataset's groups, and checks that no keys collide.
#pragma once

#include "copy/spec/copy_spec.h"
#include "meaning/dataset_model.h"

namespace headrace::copying {

// Adds the groups' documents, with consolidated metadata of the spec's arrays if it is wanted.
void add_documents(DatasetModel& dataset, CopySpec& spec, Call& call);

// Refuses a node or a side file whose key the destination needs for something else.
void check_keys(const DatasetModel& dataset, const CopySpec& spec);

}  // namespace headrace::copying
