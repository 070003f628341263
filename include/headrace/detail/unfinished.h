#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/copy.h"

namespace headrace {

// A copy whose values the caller writes, from any number of threads, processes or machines. Nothing
// of it can be opened until finish(). Without that it stays unfinished, and starts again next time.
class Unfinished {
 public:
  // An array that is waiting for its values.
  struct Slot {
    Array model;
    Location location;
    std::string description;  // For open_slot(), in any process.
  };

  // Begins what copy() would make of `model`, an array or a group whose values do not matter.
  Unfinished(const ArrayOrGroup& model, const Location& destination,
             const CopyOptions& options = {}, const RunOptions& run = {});
  Unfinished(Unfinished&& other) noexcept;
  Unfinished& operator=(Unfinished&& other) noexcept;
  ~Unfinished();

  std::vector<Slot> slots() const;
  // Makes the coarser levels of a pyramid, and then the metadata.
  Stats finish(const RunOptions& run = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// For reading and writing values.
Array open_slot(const Location& location, const std::string& description);

// A folder whose name starts with this may be copied to the array or group that it lies in, also
// with `overwrite`. That is how values are stored that may be computed from their own destination.
inline constexpr std::string_view kStagedPrefix = ".headrace-staged-";
void erase_staged(const Location& location, const RunOptions& run = {});

}  // namespace headrace
