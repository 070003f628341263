// Completes the display windows of a copy's images, from the values that it has written.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "copy/context.h"
#include "dataset/ome/ome_windows.h"

namespace headrace::copying {

class DisplayWindows {
 public:
  // Samples each image in the spec's documents that lacks windows. All values must be committed.
  explicit DisplayWindows(Context& context);

  // Returns one of the spec's documents with complete windows. Thread-safe.
  NewDocument completed(const NewDocument& document) const;

 private:
  struct Image {
    IncompleteWindows windows;
    const NewArray* finest = nullptr;
    const NewArray* coarsest = nullptr;
    std::vector<ChannelRange> ranges = {};  // One for each of `windows.channels`.
  };

  void find_images(const CopySpec& spec, Call& call);

  std::map<std::string, Image> images_;  // By the group's path.
};

// Returns the document's text without any display window.
std::string without_windows(const NewDocument& document);

}  // namespace headrace::copying
