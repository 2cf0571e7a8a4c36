#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "cache/locks.h"

namespace samebits::cache {

/// A thread-safe cache that drops its least recently used entry when full. Entries are found by a hash and a
/// predicate, since one key may have several, each under its own guards.
template <class T>
class BoundedCache {
 public:
  explicit BoundedCache(std::size_t capacity) : capacity_(capacity) {}

  template <class Matches>
  std::shared_ptr<T> find(std::size_t hash, const Matches& matches) {
    const std::lock_guard lock(mutex_for(this));
    for (auto it = entries_.find(hash); it != entries_.end() && it->first == hash; ++it) {
      if (!matches(*it->second.value)) continue;
      it->second.last_use = ++clock_;
      return it->second.value;
    }
    return nullptr;
  }

  void insert(std::size_t hash, std::shared_ptr<T> value) {
    std::shared_ptr<T> evicted;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_for(this));
    if (entries_.size() >= capacity_) {
      const auto oldest =
          std::ranges::min_element(entries_, {}, [](const auto& e) { return e.second.last_use; });
      evicted = std::move(oldest->second.value);
      entries_.erase(oldest);
    }
    entries_.emplace(hash, Entry{std::move(value), ++clock_});
  }

 private:
  struct Entry {
    std::shared_ptr<T> value;
    std::uint64_t last_use;
  };

  std::size_t capacity_;
  std::uint64_t clock_ = 0;
  std::unordered_multimap<std::size_t, Entry> entries_;
};

}  // namespace samebits::cache
