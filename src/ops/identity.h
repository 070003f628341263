// What makes a copy the same one when it is run again, and its source the same throughout.
#pragma once

#include <string>

#include "ops/destination.h"
#include "ops/transfer.h"

namespace headrace {

// Which of its array's values the region has.
std::string describe(const Region& region);

// Surveys a copy's source, having made sure that it is still the array that was opened.
Survey survey_source(const Region& source, std::uint64_t memory_limit, Call& call);
// Whether only a SourceLog can show that it has changed.
bool needs_source_log(const Region& source, const Survey& found);

// A source that was moved or rewritten during a copy has been read as fill, or as a mixture. Then
// these make the journal, if there is one, forget its progress, and throw ErrorKind::changed.
// The first is for each region, and the second comes after it, for the whole job.
void require_unchanged(const Region& source, const Survey& found, Journal* journal, Call& call);
void require_unchanged(const Intent& intent, Journal* journal);

}  // namespace headrace
