// Taking the GIL and calling Python from inside the library.
//
// While the interpreter exits, it ends any daemon thread that asks for the GIL by unwinding its
// stack, which aborts the process on reaching a destructor. With the classes and functions here,
// such a thread sleeps until the process is gone instead.
#pragma once

#include <nanobind/nanobind.h>

namespace headrace::python {

namespace nb = nanobind;

// Gives up the GIL for its lifetime.
class GilRelease {
 public:
  GilRelease() : thread_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease();

 private:
  friend class GilReacquire;
  PyThreadState* thread_;
};

// Takes the GIL back for its lifetime, on the thread that gave it up.
class GilReacquire {
 public:
  explicit GilReacquire(const GilRelease& released);
  GilReacquire(const GilReacquire&) = delete;
  GilReacquire& operator=(const GilReacquire&) = delete;
  ~GilReacquire() { PyEval_SaveThread(); }
};

// Holds the GIL for its lifetime, on any thread. Throws Error if the interpreter is exiting.
class GilAcquire {
 public:
  GilAcquire();
  GilAcquire(const GilAcquire&) = delete;
  GilAcquire& operator=(const GilAcquire&) = delete;
  ~GilAcquire() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Needs the GIL. Throws nb::python_error.
nb::object call(nb::handle function, const nb::tuple& arguments);

// Gives up a reference, on any thread, and never waits for the GIL.
void drop_reference(PyObject* object);

}  // namespace headrace::python
