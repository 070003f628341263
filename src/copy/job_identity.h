// What makes a copy the same one when it is run again, and its source the same throughout.
//
// Journals store these fingerprints, and a copy that one release began must resume under the next.
// So no formula here may change. A copy that is one task (Context::is_one_task()) has formulas of
// its own, for no reason but that such journals exist.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "copy/context.h"
#include "engine/source/object_listing.h"

namespace headrace::copying {

// The copy's intent, with the fingerprints of what was asked for and of the target's layout. Those
// are the same for all parts. Job adds what it learns from the source.
WriteIntent intent_of(Context& context);

// Lists a task's source, having made sure that it is still the array that was opened.
ObjectListing list_source(const Region& source, std::uint64_t memory_limit, Call& call);
// Whether only a SourceLog can show that it has changed.
bool needs_source_log(const Region& source, const ObjectListing& listing);

// Of a task's source as it was listed.
std::uint64_t source_fingerprint(const Context& context, const Region& source,
                                 const ObjectListing& listing);
// JournalRecord::source_version. `fingerprints` has one for each task and then for each file of the
// list, which is zero where nothing stored is read.
std::string source_version(const Context& context, const TaskList& list,
                           std::span<const std::uint64_t> fingerprints);

// Terms of JournalRecord::source_digest, beside those for the objects. Like them, they add up to
// the same sum however the work is cut into parts.
std::uint64_t layout_digest(const Region& source);
std::uint64_t file_digest(const SideFile& file);
// That sum for all of the source as it is now.
std::uint64_t current_source_digest(Context& context);

// A source that was moved or rewritten during a copy has been read as fill, or as a mixture. Then
// these make the journal, if there is one, forget its progress, and throw ErrorKind::changed.
// The first is for each task, and the second comes after those, for the whole job.
void require_unchanged(const Region& source, const ObjectListing& listing, Journal* journal,
                       Call& call);
void require_unchanged(const WriteIntent& intent, Journal* journal);

}  // namespace headrace::copying
