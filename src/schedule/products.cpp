#include "schedule/products.h"

#include <algorithm>

namespace samebits::schedule {

void Products::finish(Evaluator& point, Value mask) const {
  for (const Stage& stage : stages) stage.once.run(point, mask);
}

std::optional<Products> match_products(const Fusion& fusion) {
  if (fusion.columns.empty() || fusion.rows.size() < 2) return std::nullopt;
  Products products{.stages = plan_stages(fusion, fusion.columns)};
  const Stage& sweep = products.stages.front();
  if (products.stages.size() != 2 || !sweep.each.stores.empty() || !sweep.each.terms.empty() ||
      products.stages.back().visits_elements()) {
    return std::nullopt;
  }

  products.dtype = sweep.reductions.front().dtype;
  for (const Reduction& sum : sweep.reductions) {
    const Term& summand = fusion.terms[sum.operand];
    const bool is_product = summand.kind == Term::Kind::Elementwise && summand.op == Op::Multiply;
    if (sum.op != Op::Add || !is_product || sum.dtype != products.dtype) return std::nullopt;
    products.sums.push_back(sum.term);
    products.left.terms.push_back(summand.operands[0]);
    products.right.terms.push_back(summand.operands[1]);
  }

  for (const int loop : fusion.rows) {
    const std::vector<bool> varies = varying_terms(fusion, {&loop, 1});
    const auto depends = [&](const Factor& factor) {
      return std::ranges::any_of(factor.terms, [&](TermId term) { return varies[term]; });
    };
    if (depends(products.left) == depends(products.right)) {
      products.batch.push_back(loop);
    } else {
      (depends(products.left) ? products.left : products.right).loops.push_back(loop);
    }
  }
  if (products.left.loops.empty() || products.right.loops.empty()) return std::nullopt;
  return products;
}

bool is_consecutive(const Fusion& fusion, const Factor& factor, int loop) {
  std::vector<bool> is_needed(fusion.terms.size());
  for (const TermId term : factor.terms) is_needed[term] = true;
  for (std::size_t id = is_needed.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    const Term& term = fusion.terms[id];
    // A row's scale or a column's bias says nothing about the matrix.
    const bool is_matrix = term.kind == Term::Kind::Load && term.index.variables().size() > 1;
    if (is_matrix && term.index.stride_in(loop) == Expr(1)) return true;
    for (const TermId need : fusion.needs(term)) is_needed[need] = true;
  }
  return false;
}

ColumnTiles cut_into_tiles(const Fusion& fusion, Planner& p) {
  const Expr length = count_of(fusion, fusion.columns);
  if (const auto known = length.constant()) return {length, *known / kTile, static_cast<int>(*known % kTile)};
  symbolic::Assumptions& assumptions = p.assumptions();
  const bool is_long = assumptions.less(kTile, length);
  if (is_long && assumptions.divides(kTile, length)) return {length, length / kTile, 0};

  const Expr whole = is_long ? length / kTile : 0;
  for (const int tail : {32, 64, 128, 256, 384, 512, 768}) {
    if (assumptions.at_most(length - whole * kTile, tail)) return {length, whole, tail};
  }
  return {length, whole, kTile};
}

Value factor_at(Writer& w, const Fusion& fusion, const Evaluator& row, TermId term, const Expr& column,
                bool is_tail, bool is_left) {
  Evaluator point = row.at(fusion.columns, column);
  if (!is_tail) return point.get(term);

  // A vector that cannot straddle the end is in or out as a whole.
  const Expr length = count_of(fusion, fusion.columns);
  const int lanes = w.lanes_of(column);
  const auto first = w.first_lane(column, lanes);
  const bool is_aligned = first && first->is_multiple_of(lanes) && length.is_multiple_of(lanes);
  const Value is_inside = w.below(is_aligned ? *first : column, length);
  if (!is_inside) return point.get(term);
  point.restrict_to(is_inside);
  const DType dtype = fusion.terms[term].dtype;
  return w.map(Op::Where, {is_inside, point.get(term),
                           w.constant({dtype}, is_left ? identity_bits(Op::Add, dtype) : 0)});
}

}  // namespace samebits::schedule
