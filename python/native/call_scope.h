#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>

#include "gil.h"
#include "headrace/error.h"
#include "headrace/run.h"

namespace headrace::python {

// How Python wants one call to run; _native/__init__.pyi describes the callbacks.
struct Run {
  Limits limits;
  nb::object progress;  // May be None.
  nb::object log;
  LogLevel min_level;
  bool interruptible;
  std::optional<std::string> trace;
  nb::object poll;  // May be None.
};

// One call of the library, made without the GIL. An exception from Python code that runs
// meanwhile (a signal handler, a callback, a warning made an error) stops the call and comes out
// of it as it is, without passing through the library.
class CallScope {
 public:
  // Needs the GIL, and gives it up while `work` runs.
  static void run(const Run& run, const std::function<void(const RunOptions&)>& work);

  // Makes the scope on this thread, if there is one, end with the exception being handled.
  static void end_with_current_exception();

 private:
  RunOptions options(const Run& run);
  // Runs `step` with the GIL. False if it, or an earlier step, raised.
  bool run_with_gil(const std::function<void()>& step);
  // The same for a callback: if `step` raises, it stops the library's call.
  void notify(const std::function<void()>& step);

  std::optional<GilRelease> released_;
  std::exception_ptr raised_;
};

// The library's error for an exception that `actor`, such as "the store", has raised in a callback.
// One like KeyboardInterrupt ends the call as it is. Call this in the handler, with the GIL.
Error to_error(const nb::python_error& error, const std::string& actor);

// CallScope::run() for work that has a result.
template <typename Work>
auto without_gil(const Run& run, const Work& work) {
  std::optional<std::invoke_result_t<Work, const RunOptions&>> result;
  CallScope::run(run, [&](const RunOptions& options) { result = work(options); });
  return std::move(result).value();
}

}  // namespace headrace::python
