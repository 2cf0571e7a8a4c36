#include "compiler/reuse.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "symbolic/estimate.h"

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

/// Moves what a fusion stores into memory that it has finished with.
class Reuser {
 public:
  explicit Reuser(Plan& plan) : plan_(plan), users_(plan.buffers.size()) {
    for (int step = 0; step < std::ssize(plan.steps); ++step) {
      for (const BufferId buffer : plan.steps[step].buffers()) users_[buffer].push_back(step);
    }
  }

  /// Takes one of `free`, which has the shapes of the donated inputs that are left.
  void place_result(Plan::Output& output, std::map<BufferId, symbolic::Exprs>& free) {
    const Store* store = only_store(output.buffer);
    if (store == nullptr) return;
    const int maker = users_[output.buffer].front();
    // The input that was needed for longest is the least likely to serve another result.
    std::optional<BufferId> best;
    for (const auto& [input, shape] : free) {
      if (plan_.buffers[input].dtype != output.dtype || shape != output.shape || last_use(input) > maker)
        continue;
      if (best && last_use(input) <= last_use(*best)) continue;
      if (last_use(input) < maker ||
          replaces_pointwise(*as_plain_fusion(plan_.steps[maker]), *store, input, plan_.buffers[input].size))
        best = input;
    }
    if (!best) return;
    free.erase(*best);
    move_to(*best, std::exchange(output.buffer, *best));
  }

  /// Has the map overwrite the large temporaries that it is the last to read.
  void place_temporaries(int step, const std::set<BufferId>& results) {
    // A smaller one stays in a core's own cache in any case.
    constexpr double kFewestBytes = 1 << 20;
    const Fusion* map = as_plain_fusion(plan_.steps[step]);
    if (map == nullptr || !map->is_map()) return;
    for (const Store& store : map->stores) {
      const BufferId fresh = store.buffer;
      const Buffer& made = plan_.buffers[fresh];
      const double bytes = symbolic::estimate(made.size) * static_cast<double>(item_size(made.dtype));
      if (bytes < kFewestBytes || results.contains(fresh) || only_store(fresh) != &store) continue;
      const auto dead = std::ranges::find_if(map->terms, [&](const Term& term) {
        if (term.kind != Term::Kind::Load) return false;
        const Buffer& read = plan_.buffers[term.buffer];
        return read.kind == Buffer::Kind::Fresh && read.dtype == made.dtype && read.size == made.size &&
               last_use(term.buffer) == step && !results.contains(term.buffer) &&
               std::ranges::count(map->stores, term.buffer, &Store::buffer) == 0 &&
               replaces_pointwise(*map, store, term.buffer, read.size);
      });
      if (dead == map->terms.end()) continue;
      const BufferId old = dead->buffer;
      move_to(old, fresh);
      users_[old] = users_[fresh];
    }
  }

 private:
  [[nodiscard]] int last_use(BufferId buffer) const {
    return users_[buffer].empty() ? -1 : users_[buffer].back();
  }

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
};

}  // namespace

void reuse_donated_inputs(Plan& plan, const graph::Graph& graph, const LayoutConvention& layouts) {
  if (std::ranges::none_of(layouts.inputs, &ArrayLayout::is_donated)) return;
  std::map<int, symbolic::Exprs> shapes;
  for (const graph::Node& node : graph.nodes) {
    if (const auto* input = node.as<graph::Input>()) shapes.emplace(input->index, node.shape);
  }
  std::map<BufferId, symbolic::Exprs> free;
  for (BufferId id = 0; id < std::ssize(plan.buffers); ++id) {
    const Buffer& buffer = plan.buffers[id];
    if (buffer.kind != Buffer::Kind::Input) continue;
    const ArrayLayout& layout = layouts.inputs[buffer.index];
    if (layout.is_donated && !layout.buffer_size) free.emplace(id, shapes.at(buffer.index));
  }
  for (const Plan::Output& output : plan.outputs) free.erase(output.buffer);

  Reuser reuser(plan);
  for (Plan::Output& output : plan.outputs) reuser.place_result(output, free);
}

void reuse_temporaries(Plan& plan) {
  std::set<BufferId> results;
  for (const Plan::Output& output : plan.outputs) results.insert(output.buffer);
  Reuser reuser(plan);
  for (int step = 0; step < std::ssize(plan.steps); ++step) reuser.place_temporaries(step, results);
}

}  // namespace samebits::compiler
