#include "gil.h"

#include <chrono>
#include <thread>

#include "headrace/error.h"

namespace headrace::python {
namespace {

// `step` calls Python's C API, so nothing but the end of the thread can unwind out of it. Inlined
// into a destructor, the guard could be skipped on the way to std::terminate.
template <typename Step>
[[gnu::noinline]] void sleep_if_thread_is_ended(const Step& step) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      if (returned) return;
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  step();
  guard.returned = true;
}

bool holds_gil() {
#ifdef Py_LIMITED_API
  // The stable ABI lacks PyGILState_Check(). From 3.12 on, only the GIL's owner has a current
  // state.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

}  // namespace

GilRelease::~GilRelease() {
  sleep_if_thread_is_ended([&] { PyEval_RestoreThread(thread_); });
}

GilReacquire::GilReacquire(const GilRelease& released) {
  sleep_if_thread_is_ended([&] { PyEval_RestoreThread(released.thread_); });
}

GilAcquire::GilAcquire() : state_(PyGILState_UNLOCKED) {
  if (Py_IsInitialized() == 0) throw Error(ErrorKind::interrupted, "Python is exiting");
  sleep_if_thread_is_ended([&] { state_ = PyGILState_Ensure(); });
}

nb::object call(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = nullptr;
  sleep_if_thread_is_ended([&] { result = PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void drop_reference(PyObject* object) {
  if (Py_IsInitialized() == 0) return;
  if (holds_gil()) {
    Py_DECREF(object);
    return;
  }
  // This thread may hold a lock that the GIL's owner waits for. If Python's queue is full, the
  // object is merely kept.
  const auto drop = [](void* pending) {
    Py_DECREF(static_cast<PyObject*>(pending));
    return 0;
  };
  Py_AddPendingCall(drop, object);
}

}  // namespace headrace::python
