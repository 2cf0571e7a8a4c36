#include "schedule/cpu_vectors.h"

#include <algorithm>

namespace samebits::schedule {

int register_lanes(const Fusion& group, const Target& target) {
  const bool has_doubles = std::ranges::count(group.terms, DType::Float64, &Term::dtype) != 0;
  return target.vector_bytes / (has_doubles ? 8 : 4);
}

int fewest_lanes(const Fusion& group, const Target& target) {
  return register_lanes(group, target) / (target.vector_bytes >= 64 ? 2 : 1);
}

int cpu_lanes_within(const Fusion& group, const Expr& count, int widest, Writer& w) {
  const int one = register_lanes(group, w.target());
  return lanes_within(count, widest, {widest, one, fewest_lanes(group, w.target())}, w.assumptions());
}

int cpu_lanes(const Fusion& group, const Expr& count, Writer& w) {
  // A long body has parallelism enough of its own, and takes longer to compile the wider it is.
  const int cost = cost_of(group);
  const int registers = cost > std::min(w.target().unroll_budget, 300) ? 1 : (cost > 120 ? 2 : 4);
  // So has a map of simple operations, whose iterations the processor overlaps.
  const auto has_long_latency = [](const Term& term) {
    return term.kind == Term::Kind::Reduce ||
           (term.kind == Term::Kind::Elementwise && info(term.op).cost > info(Op::Divide).cost);
  };
  // More lanes gain a few percent with AVX-512, but fewer row lengths could then use streaming stores.
  const int most = std::ranges::any_of(group.terms, has_long_latency) ? 32 : 16;
  return cpu_lanes_within(group, count, std::min(register_lanes(group, w.target()) * registers, most), w);
}

bool should_stream(Fusion& group, int loop, int lanes, Writer& w) {
  constexpr std::int64_t kCacheBytes = 12 << 20;
  Expr bytes = 0;
  for (const Store& store : group.stores) {
    bytes = bytes +
            w.buffer(store.buffer).size * static_cast<std::int64_t>(item_size(w.buffer(store.buffer).dtype));
  }
  if (lanes < 16 || w.assumptions().less(bytes, kCacheBytes)) return false;
  expose_multiples(group, loop, lanes, w.assumptions());
  return true;
}

bool is_worth_specialising(const Fusion& group, Writer& w) {
  constexpr std::int64_t kFewestPoints = 1 << 18;
  return w.assumptions().at_most(kFewestPoints, count_of(group, group.rows) * count_of(group, group.columns));
}

void specialise_extent(Fusion& group, int loop, std::initializer_list<int> common, Writer& w) {
  const Expr extent = group.variables[loop].extent;
  if (extent.constant() || w.assumptions().less(std::max(common), extent) || !is_worth_specialising(group, w))
    return;
  for (const int candidate : common) {
    if (expose_extent(group, loop, candidate, w.assumptions())) return;
  }
}

Expr Piece::length(Writer& w, int unit) const {
  const std::int64_t whole = size / unit;
  if (count.is_multiple_of(size)) return whole;
  const Expr rest = symbolic::divide_up(count, unit) - number * whole;
  return number == 0 && (whole - rest).is_non_negative() ? rest : w.clamp(rest, whole + 1);
}

}  // namespace samebits::schedule
