// Letting go of the GIL, and taking it on any thread.
//
// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack, which aborts the process in a destructor. Such a thread is parked here, as later versions
// do themselves.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>

namespace poolkit::python {

/// Calls a function that may wait for the GIL.
template <class Body>
auto parked_at_exit(const Body& body) {
  try {
    return body();
  } catch (...) {
    // The end of a thread is no C++ exception.
    while (!std::current_exception()) std::this_thread::sleep_for(std::chrono::hours(1));
    throw;
  }
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    parked_at_exit([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Python must still be initialized.
class GilHeld {
 public:
  GilHeld() = default;
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() {
    parked_at_exit([&] { PyGILState_Release(state_); });
  }

 private:
  PyGILState_STATE state_ = parked_at_exit(PyGILState_Ensure);
};

/// For whatever may wait for a device or a thread, whose work may in turn wait for a Python
/// callback.
template <class Body>
auto without_gil(const Body& body) {
  const GilReleased released;
  return body();
}

}  // namespace poolkit::python
