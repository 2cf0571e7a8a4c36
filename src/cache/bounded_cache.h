#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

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
    // Calls come in runs, and a hash may have many entries that are slow to tell apart.
    if (latest_ != nullptr && latest_->first == hash && matches(*latest_->second.value)) return use(*latest_);
    for (auto it = entries_.find(hash); it != entries_.end() && it->first == hash; ++it) {
      if (&*it != latest_ && matches(*it->second.value)) return use(*it);
    }
    return nullptr;
  }

  void insert(std::size_t hash, std::shared_ptr<T> value) {
    std::shared_ptr<T> evicted;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_for(this));
    if (entries_.size() - pinned_ >= capacity_) {
      const auto oldest =
          std::ranges::min_element(entries_, {}, [](const auto& e) { return e.second.last_use; });
      evicted = std::move(oldest->second.value);
      entries_.erase(oldest);
      latest_ = nullptr;
    }
    entries_.emplace(hash, Entry{std::move(value), ++clock_});
  }

  /// Keeps the value for good, outside the capacity. It need not be in the cache yet.
  void pin(std::size_t hash, const std::shared_ptr<T>& value) {
    const std::lock_guard lock(mutex_for(this));
    const auto [first, last] = entries_.equal_range(hash);
    auto entry = std::find_if(first, last, [&](const auto& e) { return e.second.value == value; });
    if (entry == last) entry = entries_.emplace(hash, Entry{value, 0});
    if (std::exchange(entry->second.last_use, kPinned) != kPinned) ++pinned_;
  }

  /// Pinned entries go too.
  template <class Matches>
  void erase_if(const Matches& matches) {
    std::vector<std::shared_ptr<T>> erased;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_for(this));
    latest_ = nullptr;
    std::erase_if(entries_, [&](const auto& entry) {
      if (!matches(*entry.second.value)) return false;
      if (entry.second.last_use == kPinned) --pinned_;
      erased.push_back(entry.second.value);
      return true;
    });
  }

 private:
  static constexpr std::uint64_t kPinned = UINT64_MAX;

  struct Entry {
    std::shared_ptr<T> value;
    std::uint64_t last_use;
  };
  using Entries = std::unordered_multimap<std::size_t, Entry>;

  std::shared_ptr<T> use(typename Entries::value_type& entry) {
    if (entry.second.last_use != kPinned) entry.second.last_use = ++clock_;
    latest_ = &entry;
    return entry.second.value;
  }

  std::size_t capacity_;
  std::uint64_t clock_ = 0;
  std::size_t pinned_ = 0;
  Entries entries_;
  typename Entries::value_type* latest_ = nullptr;
};

}  // namespace samebits::cache
