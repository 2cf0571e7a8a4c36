// Keeps only what a store, an atomic or a barrier depends on. Unread variables and empty regions go too.

#include "kernel/passes/passes.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

bool has_effect(Kind kind) {
  return writes_memory(kind) || kind == Kind::Prefetch || kind == Kind::Barrier || kind == Kind::CopyCommit ||
         kind == Kind::CopyWait || kind == Kind::ClusterBarrier || kind == Kind::ClusterWait;
}

/// What an instruction keeps alive besides its operands.
struct Links {
  Value region;  ///< the instruction that opens the region around it
  /// A list of those that matter once it does: a variable's writes, and a region's exits.
  Value first_dependent;
  Value next_dependent;
};

std::vector<Links> link(const Kernel& kernel) {
  std::vector<Links> links(kernel.instructions.size());
  std::vector<Value> regions{Value{}};
  std::vector<Value> loops;
  for (Value at{0}; at.id < std::ssize(links); ++at.id) {
    const auto depend_on = [&](Value owner) {
      links[at.id].next_dependent = links[owner.id].first_dependent;
      links[owner.id].first_dependent = at;
    };
    const Kind kind = kernel[at].kind;
    links[at.id].region = regions.back();
    if (kind == Kind::Write) depend_on(kernel[at].operands[0]);
    if (kind == Kind::BreakIf) depend_on(loops.back());
    if (closes_region(kind)) {
      depend_on(regions.back());
      if (!loops.empty() && loops.back() == regions.back()) loops.pop_back();
      regions.pop_back();
    }
    if (opens_region(kind)) regions.push_back(at);
    if (kind == Kind::For || kind == Kind::Loop) loops.push_back(at);
  }
  return links;
}

std::vector<bool> find_live(const Kernel& kernel) {
  const std::vector<Links> links = link(kernel);
  std::vector<bool> is_live(links.size());
  std::vector<Value> pending;
  const auto keep = [&](Value value) {
    if (!value || is_live[value.id]) return;
    is_live[value.id] = true;
    pending.push_back(value);
  };
  for (Value at{0}; at.id < std::ssize(links); ++at.id) {
    if (has_effect(kernel[at].kind)) keep(at);
  }
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    keep(links[value.id].region);
    for (const Value operand : kernel[value].operands) keep(operand);
    for (Value each = links[value.id].first_dependent; each; each = links[each.id].next_dependent) keep(each);
  }
  return is_live;
}

}  // namespace

Kernel remove_dead_code(Kernel kernel, const Target& /*target*/) {
  const std::vector<bool> is_live = find_live(kernel);
  std::vector<Value> renamed(is_live.size());
  std::int32_t kept = 0;
  for (std::int32_t i = 0; i < std::ssize(is_live); ++i) {
    if (!is_live[i]) continue;
    for (Value& operand : kernel.instructions[i].operands) operand = renamed[operand.id];
    if (kept != i) kernel.instructions[kept] = std::move(kernel.instructions[i]);
    renamed[i] = {kept++};
  }
  kernel.instructions.resize(kept);
  return kernel;
}

}  // namespace samebits::kernel
