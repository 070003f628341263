#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/copy.h"

namespace headrace {

// A copy whose values the caller writes, from any number of threads, processes or machines, as Dask
// does. Readers cannot open the result until finish(). Without finish() the destination stays
// unfinished, and the next attempt starts from scratch.
class ExternallyWrittenCopy {
 public:
  // An array that is waiting for its values.
  struct PendingArray {
    Array model;  // The array of the model that it stands for.
    Location location;
    std::string description;  // Its metadata, for open_unwatched() in any process.
    // If the model is one array: its axis for each axis of this one. An image may reorder them.
    std::vector<int> axes;
  };

  // Begins what copy() would make of `model`, an array or a group whose values do not matter.
  ExternallyWrittenCopy(const ArrayOrGroup& model, const Location& destination,
                        const CopyOptions& options = {}, const RunOptions& run = {});
  ExternallyWrittenCopy(ExternallyWrittenCopy&& other) noexcept;
  ExternallyWrittenCopy& operator=(ExternallyWrittenCopy&& other) noexcept;
  ~ExternallyWrittenCopy();

  std::vector<PendingArray> pending_arrays() const;
  // Makes the coarser levels of a pyramid, and then the metadata.
  Stats finish(const RunOptions& run = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A folder whose name starts with this is a staging folder. It may be copied to the array or group
// that contains it, even with `overwrite`. Values that may be computed from their own destination
// are stored there first.
inline constexpr std::string_view kStagedPrefix = ".headrace-staged-";
// Erases such a folder.
void erase_staged(const Location& location, const RunOptions& run = {});

}  // namespace headrace
