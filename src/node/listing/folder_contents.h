// Finds what one folder holds, without looking into the folders below it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "node/listing/listing_memory.h"
#include "node/listing/member_hints.h"
#include "node/listing/tree.h"

namespace headrace {

// A name in a folder that may turn out to be an array or a group.
struct Candidate {
  std::string name;
  bool declared = false;                     // The group's attributes say that it exists.
  std::vector<MemberHint> hints_below = {};  // Hints for the paths below it.
  std::optional<ArrayOrGroup> opened = {};   // Its handle, if it is already open and charged for.
};

struct FolderContents {
  std::vector<Candidate> candidates;  // In the order to be shown.
  std::vector<SideFile> files;
  bool has_journal = false;
  bool has_zattrs = false;
  bool has_zmetadata = false;
};

// Lists a group's folder. Returns nothing if the store cannot list. Side files are included only if
// `with_files` is set.
std::optional<FolderContents> list_group(const Group::State& group, bool with_files,
                                         ListingMemory& memory, Call& call);
// For a group that is not listed: returns what its consolidated metadata and the hints name.
FolderContents infer_group(const Group::State& group, const std::vector<MemberHint>& hints,
                           bool with_files, Call& call);
// Adds the inferred members to a listing, for a store whose listings may be stale.
void add_unlisted_members(const Group::State& group, FolderContents& contents, Call& call);
// Finds an array's journals and side files. Unless `every_file` is set, side files are not looked
// for in a folder that may have very many chunks.
FolderContents list_array(const Array::State& array, bool every_file, ListingMemory& memory,
                          Call& call);

// Opens one file to learn its size and version. Empty if it is absent or forbidden.
std::optional<SideFile> probe_side_file(Store& store, const std::string& key, Call& call);

}  // namespace headrace
