#include "c/context.h"

#include <new>

#include "c/options.h"
#include "headrace/error.h"
#include "headrace/text.h"

#ifdef _WIN32
#include "base/os/windows/library.h"
#endif

namespace headrace::c {
namespace {

// Statuses are part of the binary interface, so they do not depend on the order of ErrorKind.
hr_status status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return HR_INVALID_ARGUMENT;
    case ErrorKind::out_of_range:
      return HR_OUT_OF_RANGE;
    case ErrorKind::not_found:
      return HR_NOT_FOUND;
    case ErrorKind::already_exists:
      return HR_ALREADY_EXISTS;
    case ErrorKind::permission:
      return HR_PERMISSION;
    case ErrorKind::damaged:
      return HR_DAMAGED;
    case ErrorKind::unsupported:
      return HR_UNSUPPORTED;
    case ErrorKind::memory:
      return HR_MEMORY;
    case ErrorKind::io:
      return HR_IO;
    case ErrorKind::changed:
      return HR_CHANGED;
    case ErrorKind::unfinished:
      return HR_UNFINISHED;
    case ErrorKind::interrupted:
      return HR_INTERRUPTED;
    case ErrorKind::overflow:
      return HR_OVERFLOW;
  }
  return HR_INTERNAL;
}

hr_status record_failure(hr_context& context, hr_status status, const char* message) noexcept {
  if (status == HR_INTERRUPTED) context.cancelled = false;
  context.result.clear();
  try {
    context.message = printable(message);
  } catch (const std::bad_alloc&) {
    context.message = "out of memory";  // Short enough to need no allocation.
  }
  return status;
}

hr_status run_and_catch(hr_context& context, FunctionRef<void()> body) noexcept {
  if (context.cancelled) return record_failure(context, HR_INTERRUPTED, "interrupted");
  try {
    context.progress = 0;
    body();
    return HR_OK;
  } catch (const Error& error) {
    return record_failure(context, status_of(error.kind()), error.what());
  } catch (const Timeout& error) {
    return record_failure(context, HR_TIMEOUT, error.what());
  } catch (const std::bad_alloc&) {
    return record_failure(context, HR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record_failure(context, HR_INTERNAL, error.what());
  } catch (...) {
    return record_failure(context, HR_INTERNAL, "an exception of unknown type");
  }
}

}  // namespace

hr_status run_call(hr_context* context, FunctionRef<void()> body) noexcept {
  if (context == nullptr || context->in_use.exchange(true)) return HR_INVALID_ARGUMENT;
  // The last call's texts may be arguments of this one, so they live until it ends.
  std::string last_message;
  std::string last_result;
  last_message.swap(context->message);
  last_result.swap(context->result);
  const hr_status status = run_and_catch(*context, body);
  context->in_use = false;
  return status;
}

}  // namespace headrace::c

using namespace headrace;
using namespace headrace::c;

RunOptions hr_context::watched(RunOptions run) {
  run.interrupted = [this] { return cancelled.load(); };
  run.progress = [this](const Progress& now) {
    if (now.total > 0) progress = static_cast<double>(now.done) / static_cast<double>(now.total);
    if (on_progress == nullptr) return;
    on_progress(progress_user, std::string(now.activity).c_str(), now.done, now.total);
  };
  if (on_warning != nullptr) {
    run.log = [this](LogLevel level, const std::string& text) {
      if (level == LogLevel::warning) on_warning(warning_user, printable(text).c_str());
    };
  }
  return run;
}

// version() views a string literal, which ends with a zero byte.
const char* hr_version() { return version().data(); }

hr_context* hr_context_create() {
  // The pools' threads outlive the calls that start them, so their code must stay loaded. On Linux,
  // a flag of the linker does that.
#ifdef _WIN32
  os::keep_library_loaded();
#endif
  return new (std::nothrow) hr_context;
}

void hr_context_free(hr_context* context) { delete context; }

const char* hr_message(const hr_context* context) {
  return context != nullptr ? context->message.c_str() : "context is NULL";
}

const char* hr_result(const hr_context* context) {
  return context != nullptr ? context->result.c_str() : "";
}

void hr_cancel(hr_context* context) {
  if (context != nullptr) context->cancelled = true;
}

double hr_progress(const hr_context* context) {
  return context != nullptr ? context->progress.load() : 0;
}

hr_status hr_on_progress(hr_context* context, hr_progress_callback callback, void* user) {
  return run_call(context, [&] {
    context->on_progress = callback;
    context->progress_user = user;
  });
}

hr_status hr_on_warning(hr_context* context, hr_warning_callback callback, void* user) {
  return run_call(context, [&] {
    context->on_warning = callback;
    context->warning_user = user;
  });
}

hr_status hr_configure(hr_context* context, const char* options) {
  return run_call(context, [&] {
    Options given(options);
    const RunOptions limits = read_limits(given);
    given.refuse_unknown();
    configure(limits);
  });
}
