// Copies to .npy files. While a local one runs, a hidden folder beside the file holds its journal
// and, for a new file, the values so far.
#pragma once

#include <memory>
#include <string>

#include "engine/chunk_writer.h"
#include "headrace/location.h"
#include "ops/output.h"

namespace headrace {

// `target` is a region of the file at `location`: all of it, if the intent is to create it. It
// borrows that.
std::unique_ptr<Output> npy_output(const Location& location, const Region& target,
                                   const SourceFill& source, Intent intent, Call& call);

// That hidden folder, for the file at this local path.
std::shared_ptr<Store> npy_staging(const std::string& path);

}  // namespace headrace
