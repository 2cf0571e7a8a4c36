#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/backend.h"

namespace samebits::device::driver {

class Queue;

/// Decides which graphs a device records and keeps. It is thread-safe, and destroys no graph under its lock.
class GraphCache {
 public:
  static constexpr std::size_t kMaxNodes = 65536;
  static constexpr std::size_t kMaxVariants = 8;

  /// What one list needs another graph for. Launches of one graph never overlap, so two streams that shared
  /// it would wait for each other.
  struct Variant {
    const Queue* queue = nullptr;
    /// The positions of the commands that have no elements.
    std::vector<int> skipped{};

    friend bool operator==(const Variant&, const Variant&) = default;
  };

  struct Recorder {
    std::size_t nodes = 0;
    /// Null if the driver refuses.
    std::function<std::shared_ptr<Replay>()> record;
  };

  /// The variant's graph, recorded if it is due; or null.
  std::shared_ptr<Replay> find(const CommandList& list, const Variant& variant,
                               CommandList::Recording recording, const Recorder& recorder);
  void erase(const CommandList& list);
  void clear();

 private:
  struct Entry {
    Variant variant;
    std::shared_ptr<Replay> graph{};
    std::size_t nodes = 0;
    std::int64_t calls = 0;
    std::uint64_t last_use = 0;
  };
  struct Entries {
    std::vector<Entry> variants{};
    /// The calls of a variant before it is recorded. Recording costs as much as several calls, so this
    /// doubles whenever that was in vain.
    std::int64_t warm_up = 1;
  };
  using Graphs = std::vector<std::shared_ptr<Replay>>;

  Entry& entry_for(Entries& entries, const Variant& variant, Graphs& dropped);
  void evict(Entries& entries, Entry& entry, Graphs& dropped);
  void evict_oldest(Graphs& dropped);

  std::mutex mutex_;
  std::unordered_map<const CommandList*, Entries> lists_;
  std::size_t nodes_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace samebits::device::driver
