#include "fusion/group_builder.h"

#include <algorithm>
#include <utility>

#include "graph/indexing.h"

namespace samebits::fusion {
namespace {

// Backend compilers are worse than linear in the size of one kernel.
constexpr int kMaxCost = 1200;
constexpr int kMaxTerms = 600;

std::vector<int> variables_of(const Exprs& index) {
  std::vector<int> ids;
  for (const Expr& expr : index) std::ranges::copy(expr.variables(), std::back_inserter(ids));
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace

GroupBuilder::GroupBuilder(const Exprs& shape, const graph::Assumptions& assumptions)
    : assumptions_(&assumptions) {
  for (const Expr& extent : shape) {
    if (extent == 1) continue;
    group_.rows.push_back(static_cast<int>(group_.variables.size()));
    group_.variables.push_back({extent});
  }
}

Exprs GroupBuilder::index_of(std::span<const int> loops) const {
  Exprs index;
  for (const int loop : loops) index.push_back(Expr::variable(loop, group_.variables[loop].extent));
  return index;
}

Expr GroupBuilder::count(std::span<const int> loops) const { return graph::product(group_.extents(loops)); }

Expr GroupBuilder::column() const {
  return graph::flatten(index_of(group_.columns), group_.extents(group_.columns));
}

std::vector<int> GroupBuilder::loops_outside(std::span<const int> used) const {
  std::vector<int> rest;
  std::ranges::set_difference(group_.rows, used, std::back_inserter(rest));
  return rest;
}

void GroupBuilder::make_columns(std::vector<int> loops) {
  group_.rows = loops_outside(loops);
  group_.columns = std::move(loops);
}

std::optional<Exprs> GroupBuilder::index_over(const Exprs& shape, bool by_rows) const {
  std::vector<int> loops;
  std::ranges::merge(group_.rows, by_rows ? std::vector<int>() : group_.columns, std::back_inserter(loops));
  const Exprs variables = index_of(loops);
  Exprs index;
  std::size_t next = 0;
  for (const Expr& extent : shape) {
    if (extent == 1) {
      index.emplace_back(0);
    } else if (next < loops.size() &&
               assumptions_->known_equal(extent, group_.variables[loops[next]].extent)) {
      index.push_back(variables[next++]);
    } else {
      return std::nullopt;
    }
  }
  return next == loops.size() ? std::optional(index) : std::nullopt;
}

bool GroupBuilder::accept_reduction(const Exprs& index, const Exprs& shape, const Expr& length) {
  const std::vector<int> used = variables_of(index);
  if (!std::ranges::includes(group_.rows, used)) return false;
  if (!assumptions_->known_equal(count(used), graph::product(shape))) return false;
  std::vector<int> others = loops_outside(used);
  if (!group_.columns.empty())
    return others.empty() && assumptions_->known_equal(count(group_.columns), length);
  if (others.empty()) {
    others.push_back(static_cast<int>(group_.variables.size()));
    group_.variables.push_back({length});
  }
  if (!assumptions_->known_equal(count(others), length)) return false;
  make_columns(std::move(others));
  return true;
}

/// True if the loops, in some order, are the digits of the flat position.
bool GroupBuilder::is_one_to_one(const Exprs& index, const Exprs& shape, std::vector<int> loops) const {
  Expr rest = graph::flatten(index, shape);
  Expr place_value = 1;
  while (!loops.empty()) {
    const auto next =
        std::ranges::find_if(loops, [&](int loop) { return rest.stride_in(loop) == place_value; });
    if (next == loops.end()) return false;
    const Expr& extent = group_.variables[*next].extent;
    rest = rest - Expr::variable(*next, extent) * place_value;
    place_value = place_value * extent;
    loops.erase(next);
  }
  return rest == 0 && assumptions_->known_equal(place_value, graph::product(shape));
}

bool GroupBuilder::accept_store(const Exprs& index, const Exprs& shape,
                                const std::optional<Expr>& row_length) {
  const std::vector<int> used = variables_of(index);
  const auto is_loop = [&](int id) { return group_.variables[id].source == kNoTerm; };
  if (!std::ranges::all_of(used, is_loop) || !is_one_to_one(index, shape, used)) return false;
  if (used == group_.rows || used.size() == group_.rows.size() + group_.columns.size()) return true;
  return row_length && group_.columns.empty() && accept_reduction(index, shape, *row_length);
}

bool GroupBuilder::repeats_across_rows(const Exprs& index) const {
  const std::vector<int> used = variables_of(index);
  return !group_.columns.empty() && std::ranges::includes(used, group_.columns) &&
         !loops_outside(used).empty();
}

TermId GroupBuilder::reserve() { return add({}); }

TermId GroupBuilder::add(Term term) {
  group_.terms.push_back(std::move(term));
  return originals_.emplace_back(static_cast<TermId>(originals_.size()));
}

void GroupBuilder::define(TermId id, Term term) { group_.terms[id] = std::move(term); }
void GroupBuilder::alias(TermId id, TermId original) { originals_[id] = original; }

TermId GroupBuilder::resolve(TermId id) const {
  while (id != kNoTerm && originals_[id] != id) id = originals_[id];
  return id;
}

Expr GroupBuilder::add_variable(TermId bound, const Expr& extent) {
  group_.variables.push_back({extent, bound});
  return Expr::variable(static_cast<int>(group_.variables.size()) - 1, extent);
}

void GroupBuilder::add_store(TermId term, const Placement& placement, const Exprs& index) {
  group_.stores.push_back({term, placement.buffer, placement.layout.address(index)});
}

void GroupBuilder::add_magnitude(const Expr& magnitude) {
  if (std::ranges::count(group_.magnitudes, magnitude) == 0) group_.magnitudes.push_back(magnitude);
}

bool GroupBuilder::has_room(int cost, int new_buffers, int max_buffers) const {
  const auto buffers = std::ssize(awaited_) + std::ssize(group_.stores);
  return cost_ + cost <= kMaxCost && group_.terms.size() < kMaxTerms && buffers + new_buffers <= max_buffers;
}

/// For a group whose reduction was promised a place here, but then had to be written to memory.
void GroupBuilder::drop_columns() {
  for (const int column : std::exchange(group_.columns, {})) {
    const auto uses_it = [&](const Store& store) { return store.index.uses(column); };
    if (std::ranges::any_of(group_.stores, uses_it)) group_.rows.push_back(column);
  }
  std::ranges::sort(group_.rows);
}

Group GroupBuilder::finish() {
  for (Term& term : group_.terms) {
    for (TermId& operand : term.operands) operand = resolve(operand);
  }
  // Terms were made consumers first. List them operands first, and only those that a store needs.
  std::vector<TermId> position(group_.terms.size(), kNoTerm);
  std::vector<TermId> order;
  std::vector<TermId> stack = group_.checks;
  for (Store& store : group_.stores) stack.push_back(store.term = resolve(store.term));
  while (!stack.empty()) {
    const TermId id = stack.back();
    const std::size_t depth = stack.size();
    if (position[id] == kNoTerm) {
      const std::vector<TermId> needs = group_.needs(group_.terms[id]);
      std::copy_if(needs.rbegin(), needs.rend(), std::back_inserter(stack),
                   [&](TermId n) { return position[n] == kNoTerm; });
      if (stack.size() > depth) continue;
      position[id] = static_cast<TermId>(order.size());
      order.push_back(id);
    }
    stack.pop_back();
  }

  const auto renumber = [&](TermId& id) { id = id == kNoTerm ? id : position[id]; };
  std::vector<Term> terms;
  for (const TermId id : order) {
    Term& term = terms.emplace_back(std::move(group_.terms[id]));
    std::ranges::for_each(term.operands, renumber);
    renumber(term.mask);
  }
  for (Store& store : group_.stores) renumber(store.term);
  std::ranges::for_each(group_.checks, renumber);
  for (Variable& variable : group_.variables) renumber(variable.source);
  group_.terms = std::move(terms);
  if (std::ranges::count(group_.terms, Term::Kind::Reduce, &Term::kind) == 0) drop_columns();
  return std::move(group_);
}

}  // namespace samebits::fusion
