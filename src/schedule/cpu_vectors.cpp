#include "schedule/cpu_vectors.h"

#include <algorithm>

#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

/// Each instruction of a function waits for the one before, however long the body is.
bool is_mostly_functions(const Fusion& fusion) {
  int cost = 0;
  for (const Term& term : fusion.terms) {
    if (term.kind == Term::Kind::Elementwise && info(term.op).op_class == OpClass::Function)
      cost += info(term.op).cost;
  }
  return 3 * cost >= 2 * cost_of(fusion);
}

}  // namespace

int register_lanes(const Fusion& fusion, const Target& target) {
  const bool has_doubles = std::ranges::count(fusion.terms, DType::Float64, &Term::dtype) != 0;
  return target.vector_bytes / (has_doubles ? 8 : 4);
}

int fewest_lanes(const Fusion& fusion, const Target& target) {
  return register_lanes(fusion, target) / (target.vector_bytes >= 64 ? 2 : 1);
}

int cpu_lanes_within(const Fusion& fusion, const Expr& count, int widest, Planner& p) {
  const int one = register_lanes(fusion, p.target());
  return lanes_within(count, widest, {widest, one, fewest_lanes(fusion, p.target())}, p.assumptions());
}

int cpu_lanes(const Fusion& fusion, const Expr& count, Planner& p) {
  // A long body has parallelism enough of its own, and takes longer to compile the wider it is.
  constexpr int kMostCostForFourRegisters = 120;
  constexpr int kMostCostForTwoRegisters = 300;
  int cost = cost_of(fusion);
  // What is done once for a row must not narrow the loop over its elements to a single register.
  if (cost > kMostCostForTwoRegisters && !fusion.columns.empty()) cost = element_cost(fusion);
  int registers = cost > kMostCostForFourRegisters ? 2 : 4;
  if (cost > std::min(p.target().unroll_budget, kMostCostForTwoRegisters)) registers = 1;
  if (registers == 2 && is_mostly_functions(fusion) && is_worth_specialising(fusion, p)) registers = 4;
  // A map of simple operations needs few lanes too, since the CPU overlaps its iterations.
  const auto has_long_latency = [](const Term& term) {
    return term.kind == Term::Kind::Reduce ||
           (term.kind == Term::Kind::Elementwise && info(term.op).cost > info(Op::Divide).cost);
  };
  const int most = std::ranges::any_of(fusion.terms, has_long_latency) ? kMostCpuLanes : kLineLanes;
  return cpu_lanes_within(fusion, count, std::min(register_lanes(fusion, p.target()) * registers, most), p);
}

int cpu_lanes(const Fusion& fusion, std::span<const int> loops, Planner& p) {
  const int widest = cpu_lanes(fusion, count_of(fusion, loops), p);
  int best = widest;
  for (int lanes = widest / 2; lanes >= fewest_lanes(fusion, p.target()); lanes /= 2) {
    if (scattered_accesses(fusion, loops, lanes) < scattered_accesses(fusion, loops, best)) best = lanes;
  }
  return best;
}

int choose_cpu_lanes(const Expr& count, int preferred, Planner& p) {
  return p.choose("lanes", preferred, powers_of_two(1, kMostCpuLanes),
                  [&](int lanes) { return lanes == 1 || p.assumptions().at_most(lanes, count); });
}

bool choose_streaming(Fusion& fusion, int loop, int lanes, Planner& p) {
  if (lanes < kLineLanes) return false;  // streaming a part of a cache line is very slow
  // Each buffer counts alone, since the next kernel may want just one of them.
  const auto is_large = [&](const Store& store) {
    const fusion::Buffer& buffer = p.buffer(store.buffer);
    return p.assumptions().at_most(kCacheBytes,
                                   buffer.size * static_cast<std::int64_t>(item_size(buffer.dtype)));
  };
  if (!p.choose_whether("streams", std::ranges::any_of(fusion.stores, is_large))) return false;
  expose_multiples(fusion, loop, lanes, p.assumptions());
  return true;
}

bool is_worth_specialising(const Fusion& fusion, Planner& p) {
  constexpr std::int64_t kFewestPoints = 1 << 18;
  return p.assumptions().at_most(kFewestPoints,
                                 count_of(fusion, fusion.rows) * count_of(fusion, fusion.columns));
}

void specialise_extent(Fusion& fusion, int loop, std::initializer_list<int> common, Planner& p) {
  const Expr extent = fusion.variables[loop].extent;
  if (extent.constant() || p.assumptions().less(std::max(common), extent)) return;
  if (!p.choose_whether("specialises", is_worth_specialising(fusion, p))) return;
  for (const int candidate : common) {
    if (expose_extent(fusion, loop, candidate, p.assumptions())) return;
  }
}

void transpose(Writer& w, std::vector<Value>& vectors) {
  const int n = static_cast<int>(vectors.size());
  for (int block = 1; block < n; block *= 2) {
    std::vector<int> low(n);
    std::vector<int> high(n);
    for (int lane = 0; lane < n; ++lane) {
      low[lane] = (lane & block) != 0 ? n + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (int i = 0; i < n; ++i) {
      if ((i & block) != 0) continue;
      const Value pair = w.concat({vectors[i], vectors[i + block]});
      vectors[i] = w.permute(pair, low);
      vectors[i + block] = w.permute(pair, high);
    }
  }
}

Expr Piece::length(Writer& w, int unit) const {
  const std::int64_t whole = size / unit;
  if (count.is_multiple_of(size)) return whole;
  const Expr rest = symbolic::divide_up(count, unit) - number * whole;
  return number == 0 && (whole - rest).is_non_negative() ? rest : w.clamp(rest, whole + 1);
}

}  // namespace samebits::schedule
