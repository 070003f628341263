// Taking the GIL and calling Python from inside the library.
//
// While the interpreter exits, it ends any daemon thread that asks for the GIL by unwinding its
// stack, which aborts the process on reaching a destructor. Through these, such a thread sleeps
// until the process is gone instead.
#pragma once

#include <nanobind/nanobind.h>

namespace headrace::python {

namespace nb = nanobind;

// Gives up the GIL for its lifetime.
class Unlocked {
 public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  friend class Relocked;
  PyThreadState* thread_;
};

// Takes the GIL back for its lifetime, on the thread that gave it up.
class Relocked {
 public:
  explicit Relocked(const Unlocked& unlocked);
  Relocked(const Relocked&) = delete;
  Relocked& operator=(const Relocked&) = delete;
  ~Relocked() { PyEval_SaveThread(); }
};

// Holds the GIL for its lifetime, on any thread. Throws Error if the interpreter is exiting.
class Locked {
 public:
  Locked();
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// Needs the GIL. Throws nb::python_error.
nb::object call(nb::handle function, const nb::tuple& arguments);

// Gives up a reference, on any thread, and never waits for the GIL.
void drop_reference(PyObject* object);

}  // namespace headrace::python
