#include "compiler/arena.h"

#include <algorithm>
#include <map>

namespace samebits::compiler {
namespace {

/// For each buffer, the last launch that needs it. A result is needed past the end.
std::vector<int> last_launches(const Module& module) {
  std::vector<int> last(module.buffers.size());
  for (int launch = 0; launch < std::ssize(module.launches); ++launch) {
    for (const int id : module.launches[launch].buffers) last[id] = launch;
  }
  for (const Module::Result& result : module.results)
    last[result.buffer] = static_cast<int>(module.launches.size());
  return last;
}

}  // namespace

void plan_arena(Module& module, std::span<const symbolic::Expr> sizes, symbolic::Bindings bindings) {
  const int end = static_cast<int>(module.launches.size());
  const std::vector<int> last = last_launches(module);
  std::vector<bool> has_slot(module.buffers.size());
  // After a loop, such a buffer's slot may hold a block of no more than its own size.
  std::vector<bool> is_carried(module.buffers.size());
  std::vector<std::int64_t> capacities;         // by slot
  std::multimap<std::int64_t, int> free_slots;  // by capacity

  const auto place = [&](int id, int launch) {
    if (module.buffers[id].source != Module::Buffer::Source::Arena || has_slot[id]) return;
    has_slot[id] = true;
    const std::int64_t size = sizes[id].evaluate(bindings);
    int& number = module.buffers[id].index = static_cast<int>(module.arena.size());
    // A much larger slot is better given back than kept alive for this buffer.
    const auto fit = free_slots.lower_bound(size);
    if (last[id] < end && fit != free_slots.end() && fit->first / 2 <= size) {
      number = fit->second;
      free_slots.erase(fit);
    } else {
      module.arena.push_back({.first_launch = launch});
      capacities.push_back(size);
    }
    Module::Slot& slot = module.arena[number];
    slot.last_launch = last[id];
    if (std::ranges::count(slot.sizes, sizes[id]) == 0) slot.sizes.push_back(sizes[id]);
  };

  for (int launch = 0; launch < end; ++launch) {
    std::vector<int> buffers = module.launches[launch].buffers;
    for (const int id : buffers) place(id, launch);
    if (const auto& loop = module.launches[launch].loop) {
      for (std::size_t i = 0; i < module.bodies[loop->body].results.size(); ++i)
        is_carried[buffers[i]] = true;
    }
    // A hand-written kernel may be given one buffer twice.
    std::ranges::sort(buffers);
    buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
    for (const int id : buffers) {
      const int slot = module.buffers[id].index;
      if (has_slot[id] && last[id] == launch && !is_carried[id]) free_slots.emplace(capacities[slot], slot);
    }
  }
  // An empty result, which no launch writes.
  for (const Module::Result& result : module.results) place(result.buffer, end);
}

}  // namespace samebits::compiler
