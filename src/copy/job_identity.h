// Fingerprints that tell whether a copy is the same job as an earlier run, and whether its source
// has changed.
//
// Journals store these fingerprints, and a copy that one release began must resume under the next,
// so no formula here may change. A copy that is one task (Context::is_one_task()) has formulas of
// its own, only because stored journals use them.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "copy/context.h"
#include "engine/source/object_listing.h"

namespace headrace::copying {

// Returns the copy's intent, with the fingerprints of the request and of the destination's layout.
// Those are the same for all parts. Job adds what it learns from the source.
WriteIntent intent_of(Context& context);

// Checks that a task's source is still the array that was opened, and lists it.
ObjectListing list_source(const ArrayRegion& source, std::uint64_t memory_limit, Call& call);
// Whether a change in this source can be detected only through a SourceVersionLog, since it may
// change and cannot be listed.
bool needs_source_log(const ArrayRegion& source, const ObjectListing& listing);

// The fingerprint of a task's source at the time of `listing`.
std::uint64_t source_fingerprint(const Context& context, const ArrayRegion& source,
                                 const ObjectListing& listing);
// Computes JournalRecord::source_version. `fingerprints` has an entry for each task and then for
// each file of `list`. The entries of files, and of tasks that read no stored source, are zero.
std::string source_version(const Context& context, const TaskList& list,
                           std::span<const std::uint64_t> fingerprints);

// JournalRecord::source_digest is a sum of these terms and of one term for each source object. The
// sum does not depend on how the work is cut into parts.
std::uint64_t layout_digest(const ArrayRegion& source);
std::uint64_t file_digest(const SideFile& file);
// Computes that sum for the whole source in its present state.
std::uint64_t current_source_digest(Context& context);

// If the source was moved or rewritten during a copy, the copy has read fill values or a mixture of
// versions. These functions detect that, discard the progress in `journal`, which may be null, and
// throw ErrorKind::changed. Call the first for each task, and then the second for the whole job.
void require_unchanged(const ArrayRegion& source, const ObjectListing& listing, Journal* journal,
                       Call& call);
void require_unchanged(const WriteIntent& intent, Journal* journal);

}  // namespace headrace::copying
