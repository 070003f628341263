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
  // Lists the store even where consolidated metadata could be trusted, and also finds side files
  // and the journals in arrays.
  bool thorough = false;
  // With `thorough`: looks for side files even in an array's folder that has very many chunks.
  bool every_file = false;
  // After this many folders the search ends, and returns what it has found.
  std::size_t max_folders = SIZE_MAX;
};

// A member of the group. It has either a node, or the error that opening it gave.
struct ListedMember {
  std::string path;
  std::optional<ArrayOrGroup> node = {};
  std::optional<Error> fault = {};
  std::vector<FoundJournal> journals = {};
};

struct TreeListing {
  // Where the group's contents were learnt from. With any but `listing`, something may be missing.
  enum class Basis { listing, consolidated, attributes, nothing };

  // These four are as in Tree.
  std::vector<ListedMember> nodes;
  std::vector<SideFile> files;
  bool consolidated = false;
  std::uint64_t memory = 0;

  Basis basis = Basis::listing;
  // The format of the first member that has metadata.
  std::optional<Format> format;
  // How many arrays may be read concurrently, given the store and the memory limit.
  std::size_t width = 1;
};

// Lists the group. An error that concerns only one member becomes its ListedMember::fault, and any
// other is thrown. If the contents cannot be learnt at all, the group itself is the only node.
TreeListing list_tree(const Group& group, const TreeListingOptions& options, Call& call);
// The same, but it throws if the contents cannot be learnt, and warns if they may be incomplete.
TreeListing list_whole_tree(const Group& group, const TreeListingOptions& options, Call& call);

}  // namespace headrace
