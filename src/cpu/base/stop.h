// Leaving long loops when the call is interrupted, as by Ctrl-C.
#pragma once

#include <cstdint>

namespace poolkit::cpu {

/// Whether the call is being interrupted. It is checked before each tile. A tile that can take long
/// must also check it every few milliseconds, and may then return with its output unfinished. It
/// takes about 10 ns on any thread and keeps the floating-point flags. It may run a signal handler
/// that calls poolkit, so hold no lock.
bool stop_requested();

/// For loops whose turns are too short to call `stop_requested` in each.
class StopPoller {
 public:
  /// The work between two checks, in steps of about a nanosecond.
  static constexpr int64_t kPeriod = 1 << 20;

  /// Counts work, and returns whether to stop. Once true, it stays true.
  bool stops_after(int64_t steps) {
    steps_ += steps;
    if (steps_ < kPeriod) [[likely]]
      return false;
    const bool stops = stop_requested();
    steps_ = stops ? kPeriod : 0;
    return stops;
  }

 private:
  int64_t steps_ = 0;
};

}  // namespace poolkit::cpu
