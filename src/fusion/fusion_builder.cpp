#include "fusion/fusion_builder.h"

#include <algorithm>
#include <utility>

#include "symbolic/indexing.h"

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

FusionBuilder::FusionBuilder(const Exprs& shape, const symbolic::Assumptions& assumptions)
    : assumptions_(&assumptions) {
  for (const Expr& extent : shape) {
    if (extent == 1) continue;
    fusion_.rows.push_back(static_cast<int>(fusion_.variables.size()));
    fusion_.variables.push_back({extent});
  }
}

Exprs FusionBuilder::index_of(std::span<const int> loops) const {
  Exprs index;
  for (const int loop : loops) index.push_back(Expr::variable(loop, fusion_.variables[loop].extent));
  return index;
}

Expr FusionBuilder::count(std::span<const int> loops) const {
  return symbolic::product(fusion_.extents(loops));
}

Expr FusionBuilder::column() const {
  return symbolic::flatten(index_of(fusion_.columns), fusion_.extents(fusion_.columns));
}

std::optional<Expr> FusionBuilder::innermost_loop() const {
  const std::vector<int>& loops = has_columns() ? fusion_.columns : fusion_.rows;
  return loops.empty() ? std::nullopt : std::optional(index_of(loops).back());
}

std::optional<Expr> FusionBuilder::stored_loop() const {
  if (!has_columns()) return innermost_loop();
  for (const Store& store : fusion_.stores) {
    if (!store.index.uses(fusion_.columns.back())) continue;
    for (const int loop : store.index.variables()) {
      if (store.index.stride_in(loop) == Expr(1)) return Expr::variable(loop, fusion_.variables[loop].extent);
    }
  }
  return std::nullopt;
}

std::vector<int> FusionBuilder::loops_outside(std::span<const int> used) const {
  std::vector<int> rest;
  std::ranges::set_difference(fusion_.rows, used, std::back_inserter(rest));
  return rest;
}

void FusionBuilder::make_columns(std::vector<int> loops) {
  fusion_.rows = loops_outside(loops);
  fusion_.columns = std::move(loops);
}

std::optional<Exprs> FusionBuilder::index_over(const Exprs& shape, bool by_rows) const {
  if (fusion_.scatter) return std::nullopt;
  std::vector<int> loops;
  std::ranges::merge(fusion_.rows, by_rows ? std::vector<int>() : fusion_.columns, std::back_inserter(loops));
  const Exprs variables = index_of(loops);
  Exprs index;
  std::size_t next = 0;
  for (const Expr& extent : shape) {
    if (extent == 1) {
      index.emplace_back(0);
    } else if (next < loops.size() &&
               assumptions_->known_equal(extent, fusion_.variables[loops[next]].extent)) {
      index.push_back(variables[next++]);
    } else {
      return std::nullopt;
    }
  }
  return next == loops.size() ? std::optional(index) : std::nullopt;
}

bool FusionBuilder::fits_reduction(const Exprs& index, const Exprs& shape, const Expr& length) const {
  const std::vector<int> used = variables_of(index);
  if (fusion_.scatter || !fusion_.products.empty() || !std::ranges::includes(fusion_.rows, used))
    return false;
  if (!assumptions_->known_equal(count(used), symbolic::product(shape))) return false;
  const std::vector<int> others = loops_outside(used);
  if (has_columns()) return others.empty() && assumptions_->known_equal(count(fusion_.columns), length);
  return others.empty() || assumptions_->known_equal(count(others), length);
}

bool FusionBuilder::accept_reduction(const Exprs& index, const Exprs& shape, const Expr& length) {
  if (!fits_reduction(index, shape, length)) return false;
  if (has_columns()) return true;
  std::vector<int> others = loops_outside(variables_of(index));
  if (others.empty()) others.push_back(add_free_variable(length));
  make_columns(std::move(others));
  return true;
}

/// The loops that are the digits of `position`, outermost first, if it counts up to `size` as they run.
std::optional<std::vector<int>> FusionBuilder::digits_of(Expr position, const Expr& size) const {
  std::vector<int> loops = position.variables();
  Expr place_value = 1;
  for (auto end = loops.end(); end != loops.begin(); --end) {
    const auto next = std::find_if(loops.begin(), end, [&](int loop) {
      return fusion_.variables[loop].source == kNoTerm && position.stride_in(loop) == place_value;
    });
    if (next == end) return std::nullopt;
    const Expr& extent = fusion_.variables[*next].extent;
    position = position - Expr::variable(*next, extent) * place_value;
    place_value = place_value * extent;
    std::iter_swap(next, end - 1);
  }
  if (position != 0 || !assumptions_->known_equal(place_value, size)) return std::nullopt;
  return loops;
}

bool FusionBuilder::accept_store(const Exprs& index, const Exprs& shape,
                                 const std::optional<Expr>& row_length) {
  const std::vector<int> used = variables_of(index);
  const auto digits = digits_of(symbolic::flatten(index, shape), symbolic::product(shape));
  if (fusion_.scatter || !digits || digits->size() != used.size()) return false;
  if (used == fusion_.rows || used.size() == fusion_.rows.size() + fusion_.columns.size()) return true;
  return row_length && fusion_.columns.empty() && accept_reduction(index, shape, *row_length);
}

bool FusionBuilder::is_gathered(const Exprs& index) const {
  return std::ranges::any_of(variables_of(index),
                             [&](int variable) { return fusion_.variables[variable].source != kNoTerm; });
}

bool FusionBuilder::is_gathered_by_lane(const Exprs& index) const {
  return std::ranges::any_of(variables_of(index), [&](int variable) {
    return std::ranges::binary_search(lane_variables_, variable);
  });
}

bool FusionBuilder::may_revisit(const Exprs& index) const {
  return is_gathered(index) || variables_of(index).size() < fusion_.rows.size() + fusion_.columns.size() ||
         std::ranges::any_of(index, [](const Expr& e) { return e.has_variables() && e.depth() > 0; });
}

Expr FusionBuilder::invariant_run(const Exprs& index) const {
  if (is_gathered(index)) return 1;
  const std::vector<int> used = variables_of(index);
  const auto is_used = [&](int loop) { return std::ranges::binary_search(used, loop); };
  if (has_columns()) return std::ranges::any_of(fusion_.columns, is_used) ? 1 : count(fusion_.columns);
  const auto last_used = std::find_if(fusion_.rows.rbegin(), fusion_.rows.rend(), is_used);
  return count({last_used.base(), fusion_.rows.end()});
}

std::pair<Expr, Expr> FusionBuilder::split_rows(const Exprs& index) const {
  const std::vector<int> sharing = loops_outside(variables_of(index));
  return {count(loops_outside(sharing)), count(sharing)};
}

bool FusionBuilder::repeats_across_rows(const Exprs& index) const {
  const std::vector<int> used = variables_of(index);
  return !fusion_.columns.empty() && std::ranges::includes(used, fusion_.columns) &&
         !loops_outside(used).empty();
}

Expr FusionBuilder::outer_repeats(const Exprs& index) const {
  const std::vector<int> used = variables_of(index);
  if (used.empty() || is_gathered(index)) return 1;
  std::vector<int> outer = loops_outside(used);
  std::erase_if(outer, [&](int loop) { return loop > used.back(); });
  return count(outer);
}

std::optional<ProductLoops> FusionBuilder::product_loops(const Exprs& index, const Exprs& shape) const {
  if (fusion_.scatter) return std::nullopt;
  auto x = digits_of(index[0], shape[0]);
  auto w = digits_of(index[1], shape[1]);
  if (!x || !w || x->size() + w->size() != fusion_.rows.size() || variables_of(index) != fusion_.rows) {
    return std::nullopt;
  }
  if (!fusion_.products.empty() && (*x != fusion_.x_loops || *w != fusion_.w_loops)) return std::nullopt;
  return ProductLoops{std::move(*x), std::move(*w)};
}

void FusionBuilder::add_product(graph::NodeId node, const QuantizedProduct& product, ProductLoops loops) {
  define(product.term, {.kind = Term::Kind::Product, .dtype = DType::Float32});
  product_nodes_.push_back(node);
  fusion_.products.push_back(product);
  fusion_.x_loops = std::move(loops.x);
  fusion_.w_loops = std::move(loops.w);
}

TermId FusionBuilder::reserve() { return add({}); }

TermId FusionBuilder::add(Term term) {
  fusion_.terms.push_back(std::move(term));
  return originals_.emplace_back(static_cast<TermId>(originals_.size()));
}

void FusionBuilder::define(TermId id, Term term) { fusion_.terms[id] = std::move(term); }
void FusionBuilder::alias(TermId id, TermId original) { originals_[id] = original; }

TermId FusionBuilder::resolve(TermId id) const {
  while (id != kNoTerm && originals_[id] != id) id = originals_[id];
  return id;
}

Expr FusionBuilder::add_variable(TermId bound, const Expr& extent, bool varies_by_lane) {
  if (varies_by_lane) lane_variables_.push_back(static_cast<int>(fusion_.variables.size()));
  fusion_.variables.push_back({extent, bound});
  return Expr::variable(static_cast<int>(fusion_.variables.size()) - 1, extent);
}

int FusionBuilder::add_free_variable(const Expr& extent) {
  fusion_.variables.push_back({extent});
  return static_cast<int>(fusion_.variables.size()) - 1;
}

void FusionBuilder::add_store(TermId term, const Placement& placement, const Exprs& index) {
  fusion_.stores.push_back({term, placement.buffer, placement.layout.address(index)});
}

void FusionBuilder::add_magnitude(const Expr& magnitude) {
  if (std::ranges::count(fusion_.magnitudes, magnitude) == 0) fusion_.magnitudes.push_back(magnitude);
}

bool FusionBuilder::has_room(int cost, int new_buffers, int max_buffers) const {
  const auto buffers = std::ssize(awaited_) + std::ssize(fusion_.stores);
  return cost_ + cost <= kMaxCost && fusion_.terms.size() < kMaxTerms && buffers + new_buffers <= max_buffers;
}

/// For a fusion whose reduction was promised a place here, but then had to be written to memory.
void FusionBuilder::drop_columns() {
  for (const int column : std::exchange(fusion_.columns, {})) {
    const auto uses_it = [&](const Store& store) { return store.index.uses(column); };
    if (std::ranges::any_of(fusion_.stores, uses_it)) fusion_.rows.push_back(column);
  }
  std::ranges::sort(fusion_.rows);
}

Fusion FusionBuilder::finish() {
  for (Term& term : fusion_.terms) {
    for (TermId& operand : term.operands) operand = resolve(operand);
  }
  // Terms were made consumers first. List them operands first, and only those that a store needs.
  std::vector<TermId> position(fusion_.terms.size(), kNoTerm);
  std::vector<TermId> order;
  std::vector<TermId> stack = fusion_.checks;
  for (Store& store : fusion_.stores) stack.push_back(store.term = resolve(store.term));
  std::vector<TermId*> scatter_terms;
  if (std::optional<Scatter>& scatter = fusion_.scatter)
    scatter_terms = {&scatter->key, &scatter->old, &scatter->run_total};
  for (TermId* id : scatter_terms) {
    if (*id != kNoTerm) stack.push_back(*id = resolve(*id));
  }
  while (!stack.empty()) {
    const TermId id = stack.back();
    const std::size_t depth = stack.size();
    if (position[id] == kNoTerm) {
      const std::vector<TermId> needs = fusion_.needs(fusion_.terms[id]);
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
    Term& term = terms.emplace_back(std::move(fusion_.terms[id]));
    std::ranges::for_each(term.operands, renumber);
    renumber(term.mask);
  }
  for (Store& store : fusion_.stores) renumber(store.term);
  std::ranges::for_each(fusion_.checks, renumber);
  for (TermId* id : scatter_terms) renumber(*id);
  for (Variable& variable : fusion_.variables) renumber(variable.source);
  for (QuantizedProduct& product : fusion_.products) renumber(product.term);
  std::erase_if(fusion_.products, [](const QuantizedProduct& product) { return product.term == kNoTerm; });
  fusion_.terms = std::move(terms);
  if (std::ranges::count(fusion_.terms, Term::Kind::Reduce, &Term::kind) == 0) drop_columns();
  return std::move(fusion_);
}

}  // namespace samebits::fusion
