#include "compiler/donations.h"

#include <algorithm>
#include <map>
#include <optional>

namespace samebits::compiler {
namespace {

using fusion::Buffer;
using fusion::BufferId;
using fusion::Fusion;
using fusion::Plan;
using fusion::Store;
using fusion::Term;

/// Null for any step but a map or a reduction, whose accesses are all among its terms and stores.
Fusion* as_plain_fusion(fusion::Step& step) {
  auto* fusion = std::get_if<Fusion>(&step.work);
  return fusion != nullptr && fusion->products.empty() && !fusion->scatter ? fusion : nullptr;
}

/// Whether each point of the map reads no element of `input` but the one that it stores.
bool replaces_pointwise(const Fusion& map, const Store& store, BufferId input, const symbolic::Expr& size) {
  // Without a loop, every thread of a GPU does the one store.
  if (!map.is_map() || map.rows.empty() || size == 1 || symbolic::product(map.extents(map.rows)) != size)
    return false;
  return std::ranges::all_of(map.terms, [&](const Term& term) {
    if (term.kind != Term::Kind::Load) return true;
    // A load across memory needs tiles, whose edges are worked out twice.
    const std::optional<symbolic::Expr> stride = term.index.stride_in(map.rows.back());
    return (stride == 0 || stride == 1) && (term.buffer != input || term.index == store.index);
  });
}

class DonationReuser {
 public:
  DonationReuser(Plan& plan, const graph::Graph& graph, const LayoutConvention& layouts)
      : plan_(plan), users_(plan.buffers.size()) {
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
      for (const BufferId buffer : plan.steps[step].buffers()) users_[buffer].push_back(step);
    }
    std::map<int, symbolic::Exprs> shapes;
    for (const graph::Node& node : graph.nodes) {
      if (const auto* input = node.as<graph::Input>()) shapes.emplace(input->index, node.shape);
    }
    for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
      const Buffer& buffer = plan.buffers[id];
      if (buffer.kind != Buffer::Kind::Input) continue;
      const ArrayLayout& layout = layouts.inputs[buffer.index];
      if (layout.is_donated && !layout.buffer_size) free_.emplace(id, shapes.at(buffer.index));
    }
    for (const Plan::Output& output : plan.outputs) free_.erase(output.buffer);
  }

  void place(Plan::Output& output) {
    const Store* store = only_store(output.buffer);
    if (store == nullptr) return;
    const int maker = users_[output.buffer].front();
    const auto last_use = [&](BufferId input) { return users_[input].empty() ? -1 : users_[input].back(); };
    // The input that was needed for longest is the least likely to serve another result.
    std::optional<BufferId> best;
    for (const auto& [input, shape] : free_) {
      if (plan_.buffers[input].dtype != output.dtype || shape != output.shape || last_use(input) > maker)
        continue;
      if (best && last_use(input) <= last_use(*best)) continue;
      if (last_use(input) < maker ||
          replaces_pointwise(*as_plain_fusion(plan_.steps[maker]), *store, input, plan_.buffers[input].size))
        best = input;
    }
    if (!best) return;
    free_.erase(*best);
    move_to(*best, std::exchange(output.buffer, *best));
  }

 private:
  /// Null unless one store fills a fresh buffer, and only plain fusions use that.
  const Store* only_store(BufferId buffer) {
    if (plan_.buffers[buffer].kind != Buffer::Kind::Fresh) return nullptr;
    const Store* found = nullptr;
    for (const int step : users_[buffer]) {
      const Fusion* fusion = as_plain_fusion(plan_.steps[step]);
      if (fusion == nullptr) return nullptr;
      for (const Store& store : fusion->stores) {
        if (store.buffer == buffer && std::exchange(found, &store) != nullptr) return nullptr;
      }
    }
    return found;
  }

  void move_to(BufferId input, BufferId fresh) {
    for (const int step : users_[fresh]) {
      Fusion& fusion = *as_plain_fusion(plan_.steps[step]);
      for (Term& term : fusion.terms) {
        if (term.kind == Term::Kind::Load && term.buffer == fresh) term.buffer = input;
      }
      for (Store& store : fusion.stores) {
        if (store.buffer == fresh) store.buffer = input;
      }
    }
  }

  Plan& plan_;
  std::vector<std::vector<int>> users_;  // for each buffer, its steps in order
  std::map<BufferId, symbolic::Exprs> free_;
};

}  // namespace

void reuse_donated_inputs(Plan& plan, const graph::Graph& graph, const LayoutConvention& layouts) {
  if (std::ranges::none_of(layouts.inputs, &ArrayLayout::is_donated)) return;
  DonationReuser reuser(plan, graph, layouts);
  for (Plan::Output& output : plan.outputs) reuser.place(output);
}

}  // namespace samebits::compiler
