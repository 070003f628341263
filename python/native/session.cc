#include "session.h"

#include <utility>

#include "convert.h"
#include "headrace/error.h"
#include "headrace/trace.h"

namespace headrace::python {
namespace {

thread_local Session* current = nullptr;

}  // namespace

void Session::run(const Run& run, const std::function<void(const RunOptions&)>& work) {
  Session session;
  const RunOptions options = session.options(run);
  std::exception_ptr failure;
  Session* const outer = std::exchange(current, &session);
  session.unlocked_.emplace();
  try {
    std::optional<Trace> timeline;
    if (run.trace) timeline.emplace(*run.trace);
    work(options);
  } catch (...) {
    failure = std::current_exception();
  }
  session.unlocked_.reset();
  current = outer;
  if (session.raised_) std::rethrow_exception(session.raised_);
  if (failure) std::rethrow_exception(failure);
}

void Session::end_with_current_exception() {
  if (current != nullptr && !current->raised_) current->raised_ = std::current_exception();
}

RunOptions Session::options(const Run& run) {
  RunOptions options{run.limits};
  options.trace = run.trace;
  options.log = [this, &run](LogLevel level, const std::string& message) {
    if (level < run.least_level) return;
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
  if (run.interruptible) {
    options.interrupted = [this] {
      return !in_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
    };
  }
  return options;
}

bool Session::in_python(const std::function<void()>& step) {
  if (raised_ || !unlocked_) return false;
  const Relocked gil(*unlocked_);
  try {
    step();
  } catch (...) {
    raised_ = std::current_exception();
  }
  return !raised_;
}

void Session::notify(const std::function<void()>& step) {
  // Once is enough: the library may still log while it tidies up.
  if (!raised_ && !in_python(step)) throw Error(ErrorKind::interrupted, "interrupted");
}

}  // namespace headrace::python
