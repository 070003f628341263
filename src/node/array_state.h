// The checks that opening or changing an array needs.
#pragma once

#include <memory>

#include "engine/journal/journal_record.h"
#include "engine/open_array.h"
#include "format/open_node.h"
#include "headrace/array.h"

namespace headrace {

// Reads the metadata of the array at the store's root. Throws ErrorKind::not_found if there is
// none, or ErrorKind::unfinished if an unfinished copy is making it.
Metadata require_array(Store& store, Call& call);
// The same for an array of any format, including one inside a file. The node always has metadata.
Node require_array(const Location& location, Call& call);
// Throws ErrorKind::unfinished if an unfinished copy is making the node at the store's root.
void refuse_unfinished(Store& store, Call& call);
// The same, for a caller that has already found the journals there.
void refuse_unfinished(const Store& store, const std::vector<FoundJournal>& journals);
// Throws ErrorKind::not_found, unless it can name what is there. `wanted` is "array", for example.
[[noreturn]] void fail_not_found(Store& store, std::string_view wanted, Call& call);
// Throws ErrorKind::permission for an array that was opened read-only.
void require_writable(const Array::State& state);
// Throws ErrorKind::permission for an array inside a file that we only read.
void require_writable_format(const Store& store, const Metadata& metadata);

// Returns a local folder on the disk that holds the node, or "" if the node is not local.
std::string local_folder_near(const Node& node);
// Returns the journals of the unfinished copies into the node.
std::vector<FoundJournal> unfinished_copies(const Node& node, Call& call);

}  // namespace headrace
