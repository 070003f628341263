#include "call_scope.h"

#include <utility>

#include "convert.h"
#include "headrace/error.h"
#include "headrace/trace.h"

namespace headrace::python {
namespace {

thread_local CallScope* current = nullptr;

}  // namespace

void CallScope::run(const Run& run, const std::function<void(const RunOptions&)>& work) {
  CallScope scope;
  const RunOptions options = scope.options(run);
  std::exception_ptr failure;
  CallScope* const outer = std::exchange(current, &scope);
  scope.released_.emplace();
  try {
    std::optional<Trace> timeline;
    if (run.trace) timeline.emplace(*run.trace);
    work(options);
  } catch (...) {
    failure = std::current_exception();
  }
  scope.released_.reset();
  current = outer;
  if (scope.raised_) std::rethrow_exception(scope.raised_);
  if (failure) std::rethrow_exception(failure);
}

void CallScope::end_with_current_exception() {
  if (current != nullptr && !current->raised_) current->raised_ = std::current_exception();
}

Error to_error(const nb::python_error& error, const std::string& actor) {
  if (!error.matches(PyExc_Exception)) {
    CallScope::end_with_current_exception();
    return {ErrorKind::interrupted, "interrupted"};
  }
  return {error.matches(PyExc_PermissionError) ? ErrorKind::permission : ErrorKind::io,
          actor + " failed with " + nb::type_name(error.type()).c_str() + ": " +
              nb::str(error.value()).c_str()};
}

RunOptions CallScope::options(const Run& run) {
  RunOptions options{run.limits};
  options.trace = run.trace;
  options.log = [this, &run](LogLevel level, const std::string& message) {
    if (level < run.min_level) return;
    notify([&] { call(run.log, nb::make_tuple(static_cast<int>(level), to_message(message))); });
  };
  if (!run.progress.is_none()) {
    options.progress = [this, &run](const Progress& now) {
      notify([&] {
        call(run.progress,
             nb::make_tuple(to_text(now.activity), now.done, now.total, now.skipped, now.memory));
      });
    };
  }
  if (run.interruptible || !run.poll.is_none()) {
    options.interrupted = [this, &run] {
      return !run_with_gil([&] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (!run.poll.is_none()) call(run.poll, nb::tuple());
      });
    };
  }
  return options;
}

bool CallScope::run_with_gil(const std::function<void()>& step) {
  if (raised_ || !released_) return false;
  const GilReacquire gil(*released_);
  try {
    step();
  } catch (...) {
    raised_ = std::current_exception();
  }
  return !raised_;
}

void CallScope::notify(const std::function<void()>& step) {
  // Throws only once, since the library may still log while it unwinds.
  if (!raised_ && !run_with_gil(step)) throw Error(ErrorKind::interrupted, "interrupted");
}

}  // namespace headrace::python
