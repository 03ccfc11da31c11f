#include "signals.h"

#include <pthread.h>

#include <atomic>
#include <new>
#include <thread>

namespace nb = nanobind;

namespace poolkit::python {
namespace {

std::atomic<std::thread::id> main_thread;

void note_main_thread() { main_thread = std::this_thread::get_id(); }

}  // namespace

// Any thread may import poolkit, but Python runs pending calls where it runs signal handlers. In
// the child of a fork, that is the thread which forked.
void find_main_thread() {
  const auto pending = [](void*) {
    note_main_thread();
    return 0;
  };
  if (Py_AddPendingCall(pending, nullptr) != 0) note_main_thread();
  if (pthread_atfork(nullptr, nullptr, note_main_thread) != 0) throw std::bad_alloc();
}

SignalWatch::SignalWatch() {
  interrupt_.emplace(main_thread == std::this_thread::get_id() ? run_handlers : nullptr, this);
}

bool SignalWatch::run_handlers(void* watch) {
  const GilHeld gil;
  if (PyErr_CheckSignals() == 0) return false;
  static_cast<SignalWatch*>(watch)->raised_.emplace();
  return true;
}

void SignalWatch::finish() {
  interrupt_.reset();
  if (raised_) throw *std::move(raised_);
  // A user's node made this call in a run that is ending. Its function must end too.
  if (detail::Interrupt::stop_requested()) {
    const GilHeld gil;
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw nb::python_error();
  }
}

}  // namespace poolkit::python
