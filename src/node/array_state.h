#pragma once

#include <memory>

#include "engine/journal/journal_record.h"
#include "engine/region.h"
#include "format/open_node.h"
#include "headrace/array.h"

namespace headrace {

struct Array::State {
  Location location;
  Mode mode;
  std::shared_ptr<Store> store;
  Metadata metadata;

  Region region() const { return {*store, metadata}; }
};

// Throws ErrorKind::not_found, or ErrorKind::unfinished where a copy has yet to make the array.
Metadata require_array(Store& store, Call& call);
// The same for an array of any format; the node has its metadata.
Node require_array(const Location& location, Call& call);
// Throws ErrorKind::unfinished if a copy has yet to make what is to be at the store's root.
void refuse_unfinished(Store& store, Call& call);
// The same, given the journals there.
void refuse_unfinished(const Store& store, const std::vector<FoundJournal>& journals);
// Whether it is that of a copy, or of a part of one, that makes a new array or group.
bool creates(const FoundJournal& journal);
// Throws ErrorKind::not_found. `wanted` is "array", for example.
[[noreturn]] void fail_absent(const Store& store, std::string_view wanted);
// Throws ErrorKind::permission for an array that was opened read-only.
void require_writable(const Array::State& state);
// Throws ErrorKind::permission for an array inside a file that we only read.
void require_writable_format(const Store& store, const Metadata& metadata);

// A place on the disk that the node is on, or nothing.
std::string folder_near(const Node& node);
// The journals of the copies to it that have not ended.
std::vector<FoundJournal> unfinished_copies(const Node& node, Call& call);

}  // namespace headrace
