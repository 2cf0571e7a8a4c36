#include "fusion/plan.h"

#include <algorithm>
#include <set>

#include "core/overloaded.h"

namespace samebits::fusion {

Exprs Fusion::extents(std::span<const int> loops) const {
  Exprs result;
  result.reserve(loops.size());
  for (const int loop : loops) result.push_back(variables[loop].extent);
  return result;
}

std::vector<TermId> Fusion::needs(const Term& term) const {
  std::vector<TermId> result = term.operands;
  if (term.mask != kNoTerm) result.push_back(term.mask);
  for (const int id : term.index.variables()) {
    if (variables[id].source != kNoTerm) result.push_back(variables[id].source);
  }
  return result;
}

bool Fusion::is_in_place() const {
  return std::ranges::any_of(terms, [&](const Term& term) {
    return term.kind == Term::Kind::Load && std::ranges::count(stores, term.buffer, &Store::buffer) > 0;
  });
}

std::vector<BufferId> Step::buffers() const {
  std::set<BufferId> all;
  const auto add_fusion = [&](const Fusion& fusion) {
    for (const Term& term : fusion.terms) {
      if (term.kind == Term::Kind::Load) all.insert(term.buffer);
    }
    for (const Store& store : fusion.stores) all.insert(store.buffer);
    for (const QuantizedProduct& p : fusion.products)
      all.insert({p.x_codes, p.x_scales, p.x_sums, p.codes, p.scales, p.experts.value_or(p.codes)});
    if (fusion.scatter && fusion.scatter->order) all.insert(*fusion.scatter->order);
  };
  std::visit(Overloaded{
                 add_fusion,
                 [&](const ScanStep& scan) {
                   all = {scan.source, scan.destination};
                   if (scan.part == ScanStep::Part::Tiles) all.insert(scan.carries);
                 },
                 [&](const AttentionStep& step) { add_fusion(step.accesses); },
                 [&](const CallStep& step) {
                   all.insert(step.inputs.begin(), step.inputs.end());
                   all.insert(step.outputs.begin(), step.outputs.end());
                 },
                 [&](const LoopStep& step) { all.insert(step.buffers.begin(), step.buffers.end()); },
             },
             work);
  return {all.begin(), all.end()};
}

Expr Step::elements() const {
  return std::visit(
      Overloaded{
          [](const Fusion& g) {
            if (!g.scatter || !g.scatter->totals_runs)
              return product(g.extents(g.rows)) * product(g.extents(g.columns));
            const Expr later_blocks = g.variables[g.scatter->block_variable].extent - 1;
            return later_blocks * graph::kScatterRun * product(g.extents(g.scatter->value_loops));
          },
          [](const ScanStep& scan) { return scan.rows * scan.length * scan.columns; },
          [](const AttentionStep& step) {
            const Expr rows =
                (step.rules.is_paged() ? 1 : step.sequences) * step.queries * step.rules.sizes.heads;
            return rows * step.capacity;
          },
          [](const CallStep& step) { return step.call.groups; },
          [](const LoopStep& /*step*/) { return Expr(1); },
      },
      work);
}

}  // namespace samebits::fusion
