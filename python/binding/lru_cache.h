#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

namespace poolkit::python {

/// Keeps the most recently used values, by keys of bytes. The caller provides the lock.
template <class Value>
class LruCache {
 public:
  explicit LruCache(size_t capacity, size_t max_key_bytes = SIZE_MAX)
      : capacity_(capacity), max_key_bytes_(max_key_bytes) {}

  std::shared_ptr<Value> find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  /// The key must be new.
  void insert(std::string_view key, std::shared_ptr<Value> value) {
    // The list gets the entry last, so that a failed allocation changes nothing.
    Entries added{{std::string(key), std::move(value)}};
    index_.emplace(added.front().key, added.begin());
    entries_.splice(entries_.begin(), added);
    ++insertions_;
    key_bytes_ += key.size();
    while (entries_.size() > capacity_ || key_bytes_ > max_key_bytes_) {
      key_bytes_ -= entries_.back().key.size();
      index_.erase(entries_.back().key);
      entries_.pop_back();
    }
  }

  size_t size() const { return entries_.size(); }
  size_t insertions() const { return insertions_; }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Value> value;
  };
  using Entries = std::list<Entry>;

  size_t capacity_;
  size_t max_key_bytes_;
  // The most recently used comes first.
  Entries entries_;
  std::unordered_map<std::string_view, typename Entries::iterator> index_;
  size_t insertions_ = 0;
  size_t key_bytes_ = 0;
};

}  // namespace poolkit::python
