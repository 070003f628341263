// How a spec is cut into tasks, and how those are shared out among parts. No I/O.
#pragma once

#include <cstdint>
#include <vector>

#include "base/box.h"
#include "copy/spec/copy_spec.h"
#include "headrace/detail/parts.h"

namespace headrace::copying {

// A box of one array. If the array has a next pyramid level, the task also writes what the box
// becomes there. No two tasks write to the same object.
struct Task {
  std::size_t array = 0;  // Its index in the spec.
  Box box;                // Counted from the first value that is copied.
  // A task needs all those of earlier rounds to be committed. In round zero the values come from
  // the source. Later they are read back from the destination, and only the next level is written.
  int round = 0;
};

struct TaskList {
  std::vector<Task> tasks;
  std::vector<std::size_t> files;  // Indexes of the spec's side files.
};

// What reads from the source, in one of `part.count` shares of nearly equal size. It depends on
// nothing but the arguments, so parts agree without talking. `at` is CopyOptions::at.
TaskList source_tasks(const CopySpec& spec, Part part, const std::optional<Shape>& at);
// The tasks that read back the levels of pyramids, from `first_level` on, and make the next.
std::vector<Task> pyramid_tasks(const CopySpec& spec, int first_level = 1);
// All that is copied to this array. Unlike the tasks above, it may be empty.
Task whole_array_task(const CopySpec& spec, std::size_t array);

// Enough to keep a cluster busy and to lose little with a worker, and no more than there is work
// for.
Parts suitable_parts(const CopySpec& spec, const std::optional<Shape>& at);

// What makes the level after this array. Null if there is none.
const Halving* next_halving(const CopySpec& spec, std::size_t array);
// The shape of what is copied to it.
Shape copied_shape(const NewArray& array);

}  // namespace headrace::copying
