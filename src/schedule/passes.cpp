#include "schedule/passes.h"

#include <algorithm>

namespace samebits::schedule {
namespace {

bool uses_any(const Expr& index, std::span<const int> loops) {
  return std::ranges::any_of(loops, [&](int loop) { return index.uses(loop); });
}

}  // namespace

void Work::run(Evaluator& point, Value mask, bool may_stream) const {
  for (const TermId term : terms) point.get(term);
  // All loads come before the first store, so that none has to wait behind it.
  for (const Store& store : stores) point.get(store.term);
  for (const Store& store : stores) point.store(store, mask, may_stream);
}

std::vector<TermId> Pass::targets() const {
  std::vector<TermId> all = each.terms;
  for (const Store& store : each.stores) all.push_back(store.term);
  for (const Reduction& reduction : reductions) all.push_back(reduction.operand);
  return all;
}

std::vector<bool> varying_terms(const Fusion& group, std::span<const int> loops) {
  std::vector<bool> varies;
  for (const Term& term : group.terms) {
    const bool by_needs = std::ranges::any_of(group.needs(term), [&](TermId need) { return varies[need]; });
    varies.push_back(term.kind != Term::Kind::Reduce && (by_needs || uses_any(term.index, loops)));
  }
  return varies;
}

std::vector<Pass> plan_passes(Writer& writer, const Fusion& group, std::span<const int> columns) {
  const std::vector<bool> varies = varying_terms(group, columns);
  std::vector<Pass> passes(1);
  std::vector<std::size_t> first_pass;
  for (TermId id = 0; id < std::ssize(group.terms); ++id) {
    const Term& term = group.terms[id];
    std::size_t pass = 0;
    for (const TermId need : group.needs(term)) pass = std::max(pass, first_pass[need]);
    if (term.kind == Term::Kind::Reduce) {
      passes[pass].reductions.push_back({id, term.operands[0], Fold(writer, term.op, term.dtype)});
      passes.resize(std::max(passes.size(), ++pass + 1));
    } else if (!varies[id]) {
      passes[pass].once.terms.push_back(id);
    } else if (term.kind == Term::Kind::Bound) {
      passes[pass].each.terms.push_back(id);
    }
    first_pass.push_back(pass);
  }
  for (const Store& store : group.stores) {
    Pass& pass = passes[first_pass[store.term]];
    (varies[store.term] || uses_any(store.index, columns) ? pass.each : pass.once).stores.push_back(store);
  }
  return passes;
}

int sweeps_of(std::span<const Pass> passes) {
  return static_cast<int>(std::ranges::count_if(passes, &Pass::visits_elements));
}

std::vector<Carried> carried_values(const Fusion& group, std::span<const Pass> passes, int worth_keeping) {
  const std::vector<bool> varies = varying_terms(group, group.columns);
  std::vector<Carried> values;
  values.reserve(group.terms.size());
  for (TermId id = 0; id < std::ssize(group.terms); ++id) values.push_back({id, passes.size(), {}});
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    std::vector<int> cost(values.size());  // of working it out from what is carried already
    for (const Carried& value : values) {
      const Term& term = group.terms[value.term];
      if (!varies[value.term] || !value.read_in.empty() || term.kind != Term::Kind::Elementwise) continue;
      int& total = cost[value.term] = info(term.op).cost;
      for (const TermId operand : term.operands) total = std::min(total + cost[operand], worth_keeping);
    }
    std::vector<bool> is_needed(values.size());
    for (const TermId target : passes[pass].targets()) is_needed[target] = true;
    for (std::size_t id = values.size(); id-- > 0;) {
      Carried& value = values[id];
      if (!is_needed[id] || !varies[id]) continue;
      if (!value.read_in.empty() || (value.made_in < pass && cost[id] >= worth_keeping)) {
        value.read_in.push_back(pass);
        continue;
      }
      value.made_in = std::min(value.made_in, pass);
      for (const TermId need : group.needs(group.terms[id])) is_needed[need] = true;
    }
  }
  std::erase_if(values, [](const Carried& value) { return value.read_in.empty(); });
  return values;
}

}  // namespace samebits::schedule
