// What one folder holds, without a look into the folders below it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "node/listing/listing_memory.h"
#include "node/listing/member_hints.h"
#include "node/listing/tree.h"

namespace headrace {

// A name under which a member may be.
struct Candidate {
  std::string name;
  bool declared = false;
  std::vector<MemberHint> further = {};     // What was said of the paths below it.
  std::optional<ArrayOrGroup> opened = {};  // Already charged.
};

struct FolderContents {
  std::vector<Candidate> candidates;  // In the order to be shown.
  std::vector<SideFile> files;
  bool has_journal = false;
  bool has_zattrs = false;
  bool has_zmetadata = false;
};

// Empty if the store cannot list. Side files come only `with_files`.
std::optional<FolderContents> list_group(const Group::State& group, bool with_files,
                                         ListingMemory& memory, Call& call);
// What the group's consolidated metadata names, and what the hints do.
FolderContents infer_group(const Group::State& group, const std::vector<MemberHint>& hints,
                           bool with_files, Call& call);
// Adds those to what a listing has shown, which may lag behind.
void add_unlisted_members(const Group::State& group, FolderContents& contents, Call& call);
// An array's journals and side files. Without `every_file`, those among many chunks are missed.
FolderContents list_array(const Array::State& array, bool every_file, ListingMemory& memory,
                          Call& call);

}  // namespace headrace
