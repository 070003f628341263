// Designs and creates the arrays and groups of a new stream.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "headrace/stream.h"
#include "stream/image_design.h"
#include "stream/stream_target.h"

namespace headrace::streaming {

class NewTarget {
 public:
  // Writes nothing. If `spec` gives no chunk shape, it chooses one whose layers suit `memory`. The
  // references must outlive this object.
  NewTarget(const Location& location, const StreamSpec& spec, std::uint64_t memory, Call& call);

  StreamTarget& target() { return target_; }
  // Creates the empty arrays and their groups. Until complete(), a journal lets another stream
  // start over.
  void create(bool sync);
  void complete() { destination_->complete(nullptr); }

 private:
  // These two return false if something is there already.
  bool create_arrays(const DraftOptions& options);
  bool create_groups(const DraftOptions& options);

  const Location& location_;
  const StreamSpec& spec_;
  Call& call_;
  StreamTarget target_;
  std::optional<ImageDesign> image_;
  std::vector<Metadata> levels_;  // As they are stored at first.
  std::string root_attributes_;   // The user's, for an image or a plate.
  std::unique_ptr<ClaimedDestination> destination_;
};

}  // namespace headrace::streaming
