// The boundary between C and C++: runs each call, and turns its exception into a status.
#pragma once

#include <atomic>
#include <stdexcept>
#include <string>

#include "base/function_ref.h"
#include "headrace/headrace_c.h"
#include "headrace/run.h"

struct hr_context {
  // `run` with the callbacks that report to this context.
  headrace::RunOptions watched(headrace::RunOptions run);

  // Any thread may use these three.
  std::atomic<bool> in_use = false;
  std::atomic<bool> cancelled = false;
  std::atomic<double> progress = 0;

  // The rest belongs to the call that has set in_use.
  std::string message;
  std::string result;
  hr_progress_callback on_progress = nullptr;
  void* progress_user = nullptr;
  hr_warning_callback on_warning = nullptr;
  void* warning_user = nullptr;
};

namespace headrace::c {

// Ends a call with HR_TIMEOUT, for which there is no ErrorKind.
struct Timeout : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Runs the body of a function that returns a status. `body` runs only if there is a context, and
// that is neither in use nor cancelled.
hr_status run_call(hr_context* context, FunctionRef<void()> body) noexcept;

}  // namespace headrace::c
