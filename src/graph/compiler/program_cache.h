#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "core/fork.h"
#include "graph/compiler/program.h"
#include "poolkit/session.h"

namespace poolkit::graph {

/// The most recently used programs. An evicted one stays alive while a run uses it.
class ProgramCache {
 public:
  using Key = std::vector<int64_t>;
  using ProgramPtr = std::shared_ptr<const Program>;

  explicit ProgramCache(int capacity) : capacity_(capacity) {}

  /// Null if there is none.
  ProgramPtr find(const Key& key) {
    const std::lock_guard lock(fork_safe_mutex(this));
    const auto found = places_.find(key);
    ++(found == places_.end() ? misses_ : hits_);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->program;
  }

  /// Does nothing if another thread has compiled the same meanwhile.
  void add(const Key& key, ProgramPtr program) {
    // An evicted entry moves to this list, so that it is freed outside the lock.
    std::list<Entry> outside{{key, std::move(program)}};
    const std::lock_guard lock(fork_safe_mutex(this));
    if (!places_.emplace(key, outside.begin()).second) return;
    entries_.splice(entries_.begin(), outside);
    if (std::ssize(entries_) <= capacity_) return;
    places_.erase(entries_.back().key);
    outside.splice(outside.begin(), entries_, std::prev(entries_.end()));
  }

  SessionStatistics statistics() const {
    const std::lock_guard lock(fork_safe_mutex(this));
    return {std::ssize(entries_), hits_, misses_};
  }

 private:
  struct Entry {
    Key key;
    ProgramPtr program;
  };

  int capacity_;
  // The most recent first.
  std::list<Entry> entries_;
  std::map<Key, std::list<Entry>::iterator> places_;
  int64_t hits_ = 0;
  int64_t misses_ = 0;
};

}  // namespace poolkit::graph
