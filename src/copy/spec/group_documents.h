// Builds the metadata documents of a new dataset's groups, and checks that no keys collide.
#pragma once

#include "base/function_ref.h"
#include "copy/spec/copy_spec.h"
#include "dataset/dataset_model.h"

namespace headrace::copying {

// Adds the groups' documents, with consolidated metadata of the spec's arrays if it is wanted.
void add_documents(DatasetModel& dataset, CopySpec& spec, Call& call);

// Changes the attributes of the group at `path`, and returns whether it did.
using GroupEdit = FunctionRef<bool(const std::string& path, Json& attributes)>;
// Returns the text of a document that add_documents() made, after editing the Zarr groups that it
// describes, in consolidated metadata too. Only groups whose attributes mention `key` are parsed
// and edited. Any other document stays as it is.
std::string edit_groups(const NewDocument& document, std::string_view key, GroupEdit edit);

// Refuses a node or a side file whose key the destination needs for something else.
void check_keys(const DatasetModel& dataset, const CopySpec& spec);

}  // namespace headrace::copying
