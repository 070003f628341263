// Writing .npy files. While a copy to a local one runs, a hidden folder beside the file holds its
// journal and, for a new file, the values so far.
#pragma once

#include <memory>
#include <string>

#include "node/sink.h"

namespace headrace {

// As choose_sink(). To create a file, `target` must be all of it.
std::unique_ptr<Sink> npy_sink(const Location& location, const Region& target,
                               const SourceFill& source, Sink::Use use, Call& call);

// That hidden folder, for the file at this local path.
std::shared_ptr<Store> npy_staging(const std::string& path);

}  // namespace headrace
