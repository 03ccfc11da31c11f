// State that stays usable in the child of a `fork`, whatever other threads were doing.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>

namespace poolkit {

/// How many forks lie between the first process and this one.
unsigned fork_depth();

/// The mutex that guards the object at `owner`. A fork waits until no thread holds such a mutex.
/// Objects share a few mutexes, so a thread must hold at most one, only briefly, and must not call
/// user code meanwhile.
std::mutex& fork_safe_mutex(const void* owner);

/// Calls the lambda `make` on first use, and returns that value ever after. The value is never
/// destroyed. A function-local static would do the same, but behind a lock that a fork can leave
/// held for ever.
template <class Make>
auto& made_once(const Make& make) {
  using Made = decltype(make());
  alignas(Made) static constinit std::array<std::byte, sizeof(Made)> storage{};
  static constinit std::atomic<Made*> made{nullptr};
  if (made == nullptr) {
    const std::lock_guard lock(fork_safe_mutex(&made));
    if (made == nullptr) made = new (storage.data()) Made(make());
  }
  return *made;
}

}  // namespace poolkit
