#include "device/driver/graph_cache.h"

#include <algorithm>
#include <utility>

namespace samebits::device::driver {

std::shared_ptr<Replay> GraphCache::find(const CommandList& list, const Variant& variant,
                                         CommandList::Recording recording, const Recorder& recorder) {
  if (recorder.nodes > kMaxNodes) return nullptr;
  Graphs dropped;
  std::unique_lock lock(mutex_);
  Entries& entries = lists_[&list];
  Entry& seen = entry_for(entries, variant, dropped);
  if (seen.graph || (recording == CommandList::Recording::WhenWarm && seen.calls++ < entries.warm_up))
    return seen.graph;
  seen.calls = 0;

  lock.unlock();
  std::shared_ptr<Replay> graph = recorder.record();
  lock.lock();

  Entry& entry = entry_for(entries, variant, dropped);
  if (entry.graph) {  // another thread was quicker
    dropped.push_back(std::move(graph));
  } else if (graph) {
    while (nodes_ + recorder.nodes > kMaxNodes) evict_oldest(dropped);
    entry.graph = std::move(graph);
    entry.nodes = recorder.nodes;
    nodes_ += recorder.nodes;
  } else {
    evict(entries, entry, dropped);
  }
  return entry.graph;
}

GraphCache::Entry& GraphCache::entry_for(Entries& entries, const Variant& variant, Graphs& dropped) {
  std::vector<Entry>& variants = entries.variants;
  auto entry = std::ranges::find(variants, variant, &Entry::variant);
  if (entry == variants.end() && variants.size() < kMaxVariants) {
    entry = variants.insert(entry, {variant});
  } else if (entry == variants.end()) {
    entry = std::ranges::min_element(variants, {}, &Entry::last_use);
    if (entry->graph) evict(entries, *entry, dropped);
    *entry = {variant};
  }
  entry->last_use = ++clock_;
  return *entry;
}

void GraphCache::evict(Entries& entries, Entry& entry, Graphs& dropped) {
  constexpr std::int64_t kLongestWarmUp = 256;
  entries.warm_up = std::min(2 * entries.warm_up, kLongestWarmUp);
  dropped.push_back(std::move(entry.graph));
  nodes_ -= std::exchange(entry.nodes, 0);
}

void GraphCache::evict_oldest(Graphs& dropped) {
  std::pair<Entries*, Entry*> oldest;
  for (auto& [list, entries] : lists_) {
    for (Entry& entry : entries.variants) {
      if (entry.graph && (oldest.second == nullptr || entry.last_use < oldest.second->last_use))
        oldest = {&entries, &entry};
    }
  }
  if (oldest.second != nullptr) evict(*oldest.first, *oldest.second, dropped);
}

void GraphCache::erase(const CommandList& list) {
  std::unique_lock lock(mutex_);
  const auto erased = lists_.extract(&list);
  if (!erased) return;
  for (const Entry& entry : erased.mapped().variants) nodes_ -= entry.nodes;
  lock.unlock();
}

void GraphCache::clear() {
  std::vector<std::vector<Entry>> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.reserve(lists_.size());
  for (auto& [list, entries] : lists_) dropped.push_back(std::exchange(entries.variants, {}));
  nodes_ = 0;
}

}  // namespace samebits::device::driver
