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
  Box box;                // Relative to the first value that is copied.
  // A task may run only when all tasks of earlier rounds are committed. In round zero the values
  // come from the source. In later rounds they are read back from the destination.
  int round = 0;
  // The destination has the array's values already, so only the next pyramid level is written.
  bool written = false;
};

struct TaskList {
  std::vector<Task> tasks;
  std::vector<std::size_t> files;  // Indexes of the spec's side files.
};

// Returns one part's share of the tasks and files that read from the source. The `part.count`
// shares have nearly equal sizes. They depend only on the arguments, so the parts agree without
// communicating.
TaskList source_tasks(const CopySpec& spec, Part part);
// The tasks that read back the levels of pyramids, from `first_level` on, and make the next.
std::vector<Task> pyramid_tasks(const CopySpec& spec, int first_level = 1);
// One task for everything that is copied to this array. Unlike the tasks above, it may be empty.
Task whole_array_task(const CopySpec& spec, std::size_t array);

// Chooses a number of parts: enough to keep a cluster busy and to lose little work when a worker
// dies, but no more than can each get some work.
Parts choose_parts(const CopySpec& spec);

// The downsampling that makes the next pyramid level from this array. Null if there is none.
const Halving* next_halving(const CopySpec& spec, std::size_t array);
// The shape of the values that are copied to the array, after the selection.
Shape copied_shape(const NewArray& array);

}  // namespace headrace::copying
