#include "fusion/plan.h"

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

Expr Step::elements() const {
  return std::visit(
      Overloaded{
          [](const Fusion& g) {
            if (!g.scatter || !g.scatter->totals_runs)
              return product(g.extents(g.rows)) * product(g.extents(g.columns));
            const Expr later_blocks = g.variables[g.scatter->block_variable].extent - 1;
            return later_blocks * graph::kScatterRun * product(g.extents(g.scatter->value_loops));
          },
          [](const ScanStep& scan) { return scan.rows * scan.length; },
          [](const AttentionStep& step) {
            const Expr rows =
                (step.rules.is_paged() ? 1 : step.sequences) * step.queries * step.rules.sizes.heads;
            return rows * step.capacity;
          },
          [](const CallStep& step) { return step.call.groups; },
      },
      work);
}

}  // namespace samebits::fusion
