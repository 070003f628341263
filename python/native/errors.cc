#include <exception>

#include "bindings.h"
#include "convert.h"
#include "headrace/error.h"

namespace headrace::python {
namespace {

const char* class_name(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument:
      return "InvalidArgumentError";
    case ErrorKind::out_of_range:
      return "IndexingError";
    case ErrorKind::not_found:
      return "NotFoundError";
    case ErrorKind::already_exists:
      return "AlreadyExistsError";
    case ErrorKind::permission:
      return "AccessError";
    case ErrorKind::damaged:
      return "DamagedError";
    case ErrorKind::unsupported:
      return "UnsupportedError";
    case ErrorKind::memory:
      return "MemoryLimitError";
    case ErrorKind::io:
      return "StorageError";
    case ErrorKind::changed:
      return "ChangedError";
    case ErrorKind::unfinished:
      return "UnfinishedError";
    case ErrorKind::overflow:
      return "ValueOverflowError";
    case ErrorKind::interrupted:
      break;
  }
  return "Error";
}

void set_error(nb::handle classes, const Error& error) {
  const nb::object type = classes.attr(class_name(error.kind()));
  const nb::str message = to_message(error.what());
  const bool has_errno =
      error.system_code() != 0 && PyErr_GivenExceptionMatches(type.ptr(), PyExc_OSError) != 0;
  const nb::tuple arguments =
      has_errno ? nb::make_tuple(error.system_code(), message) : nb::make_tuple(message);
  PyErr_SetObject(type.ptr(), arguments.ptr());
}

void translate(const std::exception_ptr& exception, void* payload) {
  const nb::handle classes = static_cast<PyObject*>(payload);
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    set_error(classes, error);
  }
}

}  // namespace

void bind_errors() {
  // The reference is kept for good, because an error may be raised while Python exits.
  nb::register_exception_translator(translate,
                                    nb::module_::import_("headrace.errors").release().ptr());
}

}  // namespace headrace::python
