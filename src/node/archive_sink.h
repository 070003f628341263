// The sink for a zip archive. The copy writes an ordinary array or group into a staging folder, and
// the sink then packs that folder, with the metadata first and in breadth-first order.
//
// Invariants:
// - The archive is one draft, so it appears only when it is complete, and what it replaces stays
//   until then.
// - Only an archive with an array or a group at its root is ever replaced, and only if overwriting
//   was asked for or it is this same job's result.
// - The journal is in the staging folder, and stays until the archive is committed. So a job that
//   fails while it packs or uploads resumes with all of its objects finished.
// - The exception is a disk without room for both the staged files and the archive. There the
//   journal forgets its progress, and each file is removed as soon as it is packed.
#pragma once

#include <memory>
#include <string>

#include "node/sink.h"

namespace headrace {

// The staging folder of the archive at `location`. It lies beside a local archive, and otherwise in
// the scratch folder. Writes nothing.
std::shared_ptr<Store> archive_staging(const Location& location, const Call& call);

// `staging` is the archive_staging(), and must outlive the sink. `values_size` is the size of all
// that the job copies, before compression. `comment` is the archive's.
std::unique_ptr<Sink> archive_sink(const Location& location, Store& staging,
                                   std::uint64_t values_size, std::string comment, Call& call);

}  // namespace headrace
