// Running Python's signal handlers during a long call, so that Ctrl-C ends it.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "gil.h"
#include "poolkit/interrupt.h"

namespace poolkit::python {

/// Call it once, at import.
void find_main_thread();

/// Watches one call. Python runs handlers only on its main thread, so a call on another thread is
/// not polled and never takes the GIL.
class SignalWatch {
 public:
  SignalWatch();

  /// Raises what a handler raised, if any did. The caller need not hold the GIL.
  void finish();

 private:
  static bool run_handlers(void* watch);

  std::optional<detail::Interrupt> interrupt_;
  std::optional<nanobind::python_error> raised_;
};

/// `without_gil` for work that may take long. It raises what a signal handler raises meanwhile.
template <class Body>
auto interruptible(const Body& body) {
  SignalWatch watch;
  auto result = without_gil(body);
  watch.finish();
  return result;
}

}  // namespace poolkit::python
