// Ending a long call early, which is how Python's Ctrl-C works. This header serves the language
// bindings, and any release may change it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "poolkit/export.h"

namespace poolkit::detail {

/// While one lives, it watches one op or one run of a session on the thread that made it. That
/// thread calls `poll(context)` ten times a second, with no lock held, so `poll` may call poolkit.
/// Once it returns true, all threads leave the call, which fails with its outputs unspecified.
/// A call that a user's node makes also ends with the run of that node.
class POOLKIT_API Interrupt {
 public:
  using Poll = bool (*)(void* context);

  /// If `poll` is null, nothing is polled.
  Interrupt(Poll poll, void* context);
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  /// Whether the call that this thread works for is to end. It polls if that is due, and otherwise
  /// takes a few nanoseconds. Once true, it stays true for the rest of the call.
  static bool stop_requested();

  /// Ends the call that this thread works for, if it is watched.
  static void request_stop();

  /// Does `changed.wait(lock, ready)`, and keeps polling meanwhile. Executors must wait with this.
  static void wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                   const std::function<bool()>& ready);

  /// What `stop_requested` has found so far.
  bool is_stopped() const;

 private:
  bool polls_on_this_thread() const;
  void poll_if_due();

  Poll poll_;
  void* context_;
  Interrupt* outer_;
  /// Identifies the thread that polls, by the address of a thread-local variable.
  Interrupt* const* owner_;
  bool is_first_check_ = true;
  /// Zero until the clock is first read.
  std::chrono::nanoseconds next_poll_{0};
  std::atomic<bool> stopped_{false};
};

}  // namespace poolkit::detail
