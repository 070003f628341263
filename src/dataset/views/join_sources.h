// Expands, opens and joins the sources that a user names.
#pragma once

#include "dataset/views/open_dataset.h"
#include "headrace/views.h"

namespace headrace {

struct JoinRequest {
  enum class Kind {
    concat,  // Along an axis that the sources have, or that they have a scalar coordinate for.
    stack,
    either,  // Whichever of those fits.
  };

  Kind kind = Kind::concat;
  std::string axis = {};
  MemberFilter filter = {};  // Applied to each group before it is joined.
  // These three are as in CopyOptions. The names only serve to find the axis.
  std::string series = {};
  std::vector<std::string> dims = {};
  std::optional<DataType> common_type = {};
};

// Replaces each pattern and each list in a file by the locations that it stands for.
Sources expand_sources(const Sources& sources, Call& call);

ArrayOrGroup join_sources(const Sources& sources, const JoinRequest& request, Call& call);

// As open_any(), but a location with fields is joined. `filter` is applied to each of its matches.
ArrayOrGroup open_or_join(const Location& location, Array::Mode mode, const MemberFilter& filter,
                          Call& call);

// The same options without progress reports, for reading what is not the job itself.
RunOptions without_progress(RunOptions run);

}  // namespace headrace
