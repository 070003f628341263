// Finds what lies below a group: level by level, many folders at once, and without listing chunks.
#pragma once

#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/journal/journal_record.h"
#include "format/metadata.h"
#include "node/listing/tree.h"

namespace headrace {

struct TreeListingOptions {
  int depth = INT_MAX;
  // Takes nothing from consolidated metadata that the store itself can tell, and also finds side
  // files and the journals in arrays.
  bool thorough = false;
  // With that, it looks for side files even among very many chunks.
  bool every_file = false;
  // Ends the search early, with what has been found.
  std::size_t most_folders = SIZE_MAX;
};

// A member, which has either a node or a fault.
struct ListedMember {
  std::string path;
  std::optional<ArrayOrGroup> node = {};
  std::optional<Error> fault = {};
  std::vector<FoundJournal> journals = {};
};

struct TreeListing {
  enum class Basis {
    listing,
    consolidated,  // From here on, something may have been missed.
    attributes,
    nothing
  };

  // These four are as in Tree.
  std::vector<ListedMember> nodes;
  std::vector<SideFile> files;
  bool consolidated = false;
  std::uint64_t memory = 0;

  Basis basis = Basis::listing;
  // Of the first member that has metadata.
  std::optional<Format> format;
  // How many arrays the store and the limit allow to be looked at side by side.
  std::size_t width = 1;
};

// What is wrong with a member is its fault; all else is thrown. Where the group's contents cannot
// be learnt at all, it is the only node.
TreeListing list_tree(const Group& group, const TreeListingOptions& options, Call& call);
// The same, but that is an error, and contents that may be incomplete give a warning.
TreeListing list_whole_tree(const Group& group, const TreeListingOptions& options, Call& call);

}  // namespace headrace
