#include "schedule/stages.h"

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
  point.store_all(stores, mask, may_stream);
}

std::vector<TermId> Stage::targets() const {
  std::vector<TermId> all = each.terms;
  for (const Store& store : each.stores) all.push_back(store.term);
  for (const Reduction& reduction : reductions) all.push_back(reduction.operand);
  return all;
}

std::vector<bool> varying_terms(const Fusion& fusion, std::span<const int> loops) {
  std::vector<bool> varies;
  for (const Term& term : fusion.terms) {
    const bool by_needs = std::ranges::any_of(fusion.needs(term), [&](TermId need) { return varies[need]; });
    varies.push_back(term.kind != Term::Kind::Reduce && (by_needs || uses_any(term.index, loops)));
  }
  return varies;
}

std::vector<TermId> element_terms(const Fusion& fusion, std::span<const int> loops) {
  const std::vector<bool> varies = varying_terms(fusion, fusion.columns);
  const std::vector<bool> is_left_out = varying_terms(fusion, loops);
  std::vector<TermId> terms;
  for (TermId id = 0; id < std::ssize(varies); ++id) {
    if (varies[id] && !is_left_out[id]) terms.push_back(id);
  }
  return terms;
}

int element_cost(const Fusion& fusion, std::span<const int> loops) {
  int cost = 0;
  for (const TermId id : element_terms(fusion, loops)) {
    const Term& term = fusion.terms[id];
    cost += term.kind == Term::Kind::Elementwise ? info(term.op).cost : 1;
  }
  return cost;
}

std::vector<Stage> plan_stages(const Fusion& fusion, std::span<const int> columns) {
  const std::vector<bool> varies = varying_terms(fusion, columns);
  std::vector<Stage> stages(1);
  std::vector<std::size_t> first_stage;
  for (TermId id = 0; id < std::ssize(fusion.terms); ++id) {
    const Term& term = fusion.terms[id];
    std::size_t stage = 0;
    for (const TermId need : fusion.needs(term)) stage = std::max(stage, first_stage[need]);
    if (term.kind == Term::Kind::Reduce) {
      stages[stage].reductions.push_back({id, term.operands[0], term.op, term.dtype});
      stages.resize(std::max(stages.size(), ++stage + 1));
    } else if (!varies[id]) {
      stages[stage].once.terms.push_back(id);
    } else if (term.kind == Term::Kind::Bound) {
      stages[stage].each.terms.push_back(id);
    }
    first_stage.push_back(stage);
  }
  for (const Store& store : fusion.stores) {
    Stage& stage = stages[first_stage[store.term]];
    (varies[store.term] || uses_any(store.index, columns) ? stage.each : stage.once).stores.push_back(store);
  }
  return stages;
}

int sweep_count(std::span<const Stage> stages) {
  return static_cast<int>(std::ranges::count_if(stages, &Stage::visits_elements));
}

std::vector<Carried> carried_values(const Fusion& fusion, std::span<const Stage> stages, int worth_keeping) {
  const std::vector<bool> varies = varying_terms(fusion, fusion.columns);
  const auto is_varying_index = [&](TermId id) {
    return varies[id] && fusion.terms[id].kind == Term::Kind::Bound;
  };
  std::vector<Carried> values;
  values.reserve(fusion.terms.size());
  for (TermId id = 0; id < std::ssize(fusion.terms); ++id) values.push_back({id, stages.size(), {}});
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    std::vector<int> cost(values.size());  // of working it out from what is carried already
    for (const Carried& value : values) {
      const Term& term = fusion.terms[value.term];
      if (!varies[value.term] || !value.read_in.empty()) continue;
      // A gather checks its index and loads lane by lane.
      if (term.kind == Term::Kind::Load && std::ranges::any_of(fusion.needs(term), is_varying_index))
        cost[value.term] = fusion::kScatteredLoadCost;
      if (term.kind != Term::Kind::Elementwise) continue;
      int& total = cost[value.term] = info(term.op).cost;
      for (const TermId operand : term.operands) total = std::min(total + cost[operand], worth_keeping);
    }
    std::vector<bool> is_needed(values.size());
    for (const TermId target : stages[stage].targets()) is_needed[target] = true;
    for (std::size_t id = values.size(); id-- > 0;) {
      Carried& value = values[id];
      if (!is_needed[id] || !varies[id]) continue;
      if (!value.read_in.empty() || (value.made_in < stage && cost[id] >= worth_keeping)) {
        value.read_in.push_back(stage);
        continue;
      }
      value.made_in = std::min(value.made_in, stage);
      for (const TermId need : fusion.needs(fusion.terms[id])) is_needed[need] = true;
    }
  }
  std::erase_if(values, [](const Carried& value) { return value.read_in.empty(); });
  return values;
}

}  // namespace samebits::schedule
