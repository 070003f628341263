// What makes a copy the same one when it is run again.
#pragma once

#include <string>

#include "engine/journal.h"
#include "ops/transfer.h"

namespace headrace {

// All of an array's metadata that gives its stored bytes their meaning.
std::string layout_text(const Metadata& metadata);
// Which of its array's values the region has.
std::string describe(const Region& region);

// A source that was moved or rewritten during a copy has been read as fill, or as a mixture. Then
// this makes the journal, if there is one, forget its progress, and throws ErrorKind::changed.
void require_unchanged(const Region& source, const Survey& found, Journal* journal, Call& call);

}  // namespace headrace
