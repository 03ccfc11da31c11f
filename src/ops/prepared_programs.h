// The CPU programs that a plan has prepared, by the strides that they are for.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "core/fork.h"

namespace poolkit {

/// Keeps the most recently used programs. It is safe to share between threads and across a fork.
template <class Key, class Program>
class PreparedPrograms {
 public:
  /// Enough for two memory orders, each with and without an optional input.
  static constexpr size_t kCapacity = 4;

  /// The program for `key`, made by `prepare()` unless it is kept. It outlives its eviction for as
  /// long as the caller holds it. If `prepare` or an allocation throws, nothing changes.
  template <class Prepare>
  std::shared_ptr<const Program> find_or_prepare(const Key& key, const Prepare& prepare) const {
    {
      const std::lock_guard lock(fork_safe_mutex(this));
      if (move_to_front(key)) return front();
    }
    // Programs are prepared and freed outside the lock, which a fork waits for.
    auto entry = std::make_shared<const Entry>(key, prepare);
    const std::lock_guard lock(fork_safe_mutex(this));
    if (!move_to_front(key)) {
      entries_.back().swap(entry);
      std::rotate(entries_.begin(), entries_.end() - 1, entries_.end());
    }
    return front();
  }

 private:
  struct Entry {
    // A program need not be movable.
    template <class Prepare>
    Entry(const Key& entry_key, const Prepare& prepare) : key(entry_key), program(prepare()) {}

    Key key;
    Program program;
  };

  bool move_to_front(const Key& key) const {
    const auto found = std::ranges::find_if(
        entries_, [&](const auto& entry) { return entry && entry->key == key; });
    if (found == entries_.end()) return false;
    std::rotate(entries_.begin(), found, found + 1);
    return true;
  }

  std::shared_ptr<const Program> front() const { return {entries_[0], &entries_[0]->program}; }

  // The most recently used comes first.
  mutable std::array<std::shared_ptr<const Entry>, kCapacity> entries_;
};

}  // namespace poolkit
