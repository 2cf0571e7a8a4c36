#include "schedule/accesses.h"

#include <algorithm>

#include "core/integers.h"
#include "core/reduction_order.h"
#include "schedule/interleaving.h"
#include "schedule/stages.h"

namespace samebits::schedule {
namespace {

using symbolic::Atom;

/// A variable to stand for a position before anything is emitted.
constexpr int kProbeId = 1 << 19;
/// A size that is divided by more than this is rarely a multiple of still more, so it is not worth a guard.
constexpr int kLargestExposedDivisor = 1024;

void substitute_symbol(Fusion& fusion, const Atom& symbol, const Expr& value) {
  const Expr::Replacement replacement = [&](const Atom& atom) {
    return atom.kind != Atom::Kind::Variable && atom.id == symbol.id ? std::optional(value) : std::nullopt;
  };
  const auto update = [&](Expr& expr) { expr = expr.substitute(replacement); };
  for (fusion::Variable& variable : fusion.variables) update(variable.extent);
  for (Store& store : fusion.stores) update(store.index);
  for (Term& term : fusion.terms) {
    update(term.index);
    update(term.extent);
  }
}

/// If the symbol is a multiple of `factor`, writes it as `factor * (symbol / factor)` throughout.
bool expose_multiple(Fusion& fusion, const symbolic::AtomRef& symbol, int factor,
                     symbolic::Assumptions& assumptions) {
  const Expr whole(symbol);
  if (!assumptions.divides(factor, whole)) return false;
  substitute_symbol(fusion, *symbol, whole / factor * factor);
  return true;
}

/// Tries `expose_multiple` on each term of the sum whose only size is a symbol, or a symbol over a constant.
void expose_terms(Fusion& fusion, const Expr& sum, int factor, symbolic::Assumptions& assumptions) {
  for (const symbolic::Monomial& monomial : sum.monomials()) {
    std::vector<symbolic::AtomRef> sizes = monomial.factors;
    std::erase_if(sizes, [](const symbolic::AtomRef& atom) { return !atom->variables.empty(); });
    if (monomial.coefficient % factor == 0 || sizes.size() != 1) continue;
    const Atom& size = *sizes.front();
    if (size.kind != Atom::Kind::Quotient) {
      expose_multiple(fusion, sizes.front(), factor, assumptions);
    } else if (size.dividend.as_symbol() != nullptr) {
      const std::int64_t divisor = size.divisor.constant().value_or(INT32_MAX);
      if (divisor > kLargestExposedDivisor) continue;
      expose_multiple(fusion, size.dividend.monomials().front().factors.front(),
                      factor * static_cast<int>(divisor), assumptions);
    }
  }
}

/// An access that can move as vectors along some loop: a consecutive one, or one that is interleaved.
struct VectorAccess : Access {
  int stride = 1;

  /// The elements that each lane moves, where they can be in one vector.
  [[nodiscard]] int width() const { return stride == power_of_two_above(stride) ? stride : 1; }
};

std::vector<VectorAccess> accesses_along(const Fusion& fusion, int loop) {
  std::vector<VectorAccess> found;
  for (const Access& access : accesses_of(fusion)) {
    if (const auto stride = vector_stride(fusion, access, loop)) found.push_back({access, *stride});
  }
  return found;
}

/// The loop itself, and the gathered indices that change along it.
std::vector<int> moving_variables(const Fusion& fusion, int loop) {
  const std::vector<bool> varies = varying_terms(fusion, {&loop, 1});
  std::vector<int> moving{loop};
  for (int variable = 0; variable < std::ssize(fusion.variables); ++variable) {
    const TermId source = fusion.variables[variable].source;
    if (source != fusion::kNoTerm && varies[source]) moving.push_back(variable);
  }
  return moving;
}

/// Forwards or backwards.
bool is_consecutive(const Access& access, int loop) {
  const std::optional<Expr> stride = access.index.stride_in(loop);
  return stride == Expr(1) || stride == Expr(-1);
}

/// The most lanes, up to `most`, at which at least half of the consecutive bytes move as aligned vectors.
int align_for_vectors(Fusion& fusion, std::span<const int> loops, int most, bool allows_tail,
                      symbolic::Assumptions& assumptions) {
  std::vector<VectorAccess> accesses = accesses_along(fusion, loops.back());
  // These come first, since the extent of `x[::2]` is only seen to be a multiple once the length of `x` is.
  for (std::size_t i = 0; i < accesses.size(); ++i, accesses = accesses_along(fusion, loops.back())) {
    if (accesses[i].stride > 1)
      expose_terms(fusion, accesses[i].index, most * accesses[i].width(), assumptions);
  }
  // Loops that run as one need no alignment of their own.
  const bool is_flat = allows_tail && mergeable_loops(fusion, loops) == loops.size();
  if (!is_flat) expose_multiples(fusion, loops.back(), most, assumptions);
  if (is_flat || fusion.variables[loops.back()].extent.is_multiple_of(most)) {
    for (std::size_t i = 0; i < accesses.size(); ++i, accesses = accesses_along(fusion, loops.back())) {
      const Expr start =
          is_flat ? Coordinates(fusion).move(loops, 0).locate(accesses[i].index) : accesses[i].index;
      expose_terms(fusion, start, most, assumptions);
    }
  }

  for (int lanes = most; lanes > 1; lanes /= 2) {
    const Expr count = count_of(fusion, loops);
    if (!allows_tail && !count.is_multiple_of(lanes)) continue;
    const Expr lane = Writer::lane(lanes);
    Coordinates point(fusion);
    point.move(loops, Expr::variable(kProbeId, symbolic::divide_up(count, lanes)) * lanes + lane);
    int balance = 0;  // the bytes that move as vectors, less those that cannot
    for (const VectorAccess& access : accesses) {
      Expr first = point.locate(access.index) - lane * access.stride;
      if (access.stride > 1) first = first.without_constant_term();
      const bool is_vector = !first.uses(lane.variables().front()) && first.is_multiple_of(lanes);
      balance += is_vector ? access.bytes : -access.bytes;
    }
    if (balance >= 0) return lanes;
  }
  return 1;
}

}  // namespace

std::vector<Access> accesses_of(const Fusion& fusion) {
  const auto bytes_of = [&](TermId id) { return static_cast<int>(item_size(fusion.terms[id].dtype)); };
  std::vector<Access> accesses;
  for (TermId id = 0; id < std::ssize(fusion.terms); ++id) {
    if (fusion.terms[id].kind == Term::Kind::Load)
      accesses.push_back({fusion.terms[id].index, bytes_of(id), id});
  }
  for (const Store& store : fusion.stores) accesses.push_back({store.index, bytes_of(store.term)});
  return accesses;
}

std::optional<int> vector_stride(const Fusion& fusion, const Access& access, int loop) {
  const std::int64_t stride = access.index.stride_in(loop).value_or(0).constant().value_or(0);
  if (stride < 1 || stride > kMostFields) return std::nullopt;
  const auto fills_the_gaps = [&](const std::vector<Store>& group) {
    return std::ssize(group) == stride && std::ranges::count(group, access.index, &Store::index) != 0;
  };
  const bool is_vector = stride == 1 || access.load != fusion::kNoTerm ||
                         std::ranges::any_of(interleaved_stores(fusion.stores), fills_the_gaps);
  return is_vector ? std::optional(static_cast<int>(stride)) : std::nullopt;
}

int cost_of(const Fusion& fusion) {
  int cost = static_cast<int>(fusion.stores.size());
  for (const Term& term : fusion.terms) {
    if (term.kind == Term::Kind::Constant || term.kind == Term::Kind::Parameter) continue;
    cost +=
        term.kind == Term::Kind::Elementwise ? info(term.op).cost + (is_narrow_float(term.dtype) ? 2 : 0) : 1;
  }
  return cost;
}

std::size_t mergeable_loops(const Fusion& fusion, std::span<const int> loops) {
  std::size_t count = std::min<std::size_t>(loops.size(), 1);
  for (; count < loops.size(); ++count) {
    const int inner = loops[loops.size() - count];
    const int outer = loops[loops.size() - count - 1];
    const auto continues = [&](const Expr& index) {
      const auto stride = index.stride_in(inner);
      return stride && index.stride_in(outer) == *stride * fusion.variables[inner].extent;
    };
    const auto term_continues = [&](const Term& term) { return continues(term.index); };
    const auto store_continues = [&](const Store& store) { return continues(store.index); };
    if (!std::ranges::all_of(fusion.terms, term_continues) ||
        !std::ranges::all_of(fusion.stores, store_continues))
      break;
  }
  return count;
}

int scattered_accesses(const Fusion& fusion, std::span<const int> loops, int lanes) {
  const Expr lane = Writer::lane(lanes);
  Coordinates point(fusion);
  point.move(loops,
             Expr::variable(kProbeId, symbolic::divide_up(count_of(fusion, loops), lanes)) * lanes + lane);
  return static_cast<int>(std::ranges::count_if(accesses_of(fusion), [&](const Access& access) {
    return !point.locate(access.index).stride_in(lane.variables().front());
  }));
}

std::optional<int> consecutive_across(const Fusion& fusion, int inner, std::span<const int> others) {
  const std::vector<Access> accesses = accesses_of(fusion);
  const std::vector<int> with_inner = moving_variables(fusion, inner);
  const auto bytes_along = [&](int loop) {
    // A gather from the last axis is not consecutive, but it stays within one row of its array.
    std::vector<int> across = moving_variables(fusion, loop);
    std::erase_if(across, [&](int variable) { return std::ranges::count(with_inner, variable) != 0; });
    int bytes = 0;
    for (const Access& access : accesses) {
      const bool is_large =
          std::ranges::any_of(with_inner, [&](int variable) { return access.index.uses(variable); });
      if (is_large &&
          std::ranges::any_of(across, [&](int variable) { return is_consecutive(access, variable); }))
        bytes += access.bytes;
    }
    return bytes;
  };
  const auto best = std::ranges::max_element(others, {}, bytes_along);
  if (best == others.end()) return std::nullopt;
  int along_inner = 0;
  for (const Access& access : accesses) {
    if (access.index.uses(*best) && is_consecutive(access, inner)) along_inner += access.bytes;
  }
  return bytes_along(*best) > along_inner ? std::optional(*best) : std::nullopt;
}

void expose_multiples(Fusion& fusion, int loop, int factor, symbolic::Assumptions& assumptions) {
  expose_terms(fusion, Expr(fusion.variables[loop].extent), factor, assumptions);
}

void expose_alignment(Fusion& fusion, int loop, int lanes, symbolic::Assumptions& assumptions) {
  align_for_vectors(fusion, {&loop, 1}, lanes, false, assumptions);
}

void expose_small_strides(Fusion& map, symbolic::Assumptions& assumptions) {
  // With fewer, a kernel for each stride would not repay its compile.
  constexpr std::int64_t kFewestPoints = 1 << 18;
  if (map.rows.empty()) return;
  std::vector<Access> accesses = accesses_of(map);
  for (std::size_t i = 0; i < accesses.size(); ++i) {
    const Expr stride = accesses[i].index.stride_in(map.rows.back()).value_or(0);
    const Atom* symbol = stride.as_symbol();
    if (symbol == nullptr || assumptions.less(count_of(map, map.rows), kFewestPoints)) continue;
    if (assumptions.less(kMostFields, stride) || assumptions.less(stride, 2)) continue;
    substitute_symbol(map, *symbol, assumptions.value(stride));
    accesses = accesses_of(map);
  }
}

bool expose_extent(Fusion& fusion, int loop, int extent, symbolic::Assumptions& assumptions) {
  const Expr size = fusion.variables[loop].extent;
  if (!assumptions.equal(size, extent)) return false;
  fusion.variables[loop].extent = extent;
  if (const Atom* symbol = size.as_symbol()) substitute_symbol(fusion, *symbol, extent);
  return true;
}

bool choose_loop_across_rows(Fusion& fusion, int fewest_rows, Planner& p) {
  if (fusion.rows.empty() || fusion.columns.empty()) return false;
  const auto consecutive = consecutive_across(fusion, fusion.columns.back(), fusion.rows);
  if (p.declines_if([&] {
        return !consecutive || p.assumptions().less(fusion.variables[*consecutive].extent, fewest_rows);
      })) {
    return false;
  }
  const int across = p.choose("loop", consecutive.value_or(fusion.rows.back()), fusion.rows);
  std::ranges::stable_partition(fusion.rows, [&](int loop) { return loop != across; });
  return true;
}

int choose_gpu_lanes(Fusion& fusion, std::span<const int> loops, int widest, bool allows_tail, Planner& p) {
  const std::vector<VectorAccess> accesses =
      loops.empty() ? std::vector<VectorAccess>() : accesses_along(fusion, loops.back());
  if (accesses.empty()) return p.choose("lanes", 1, {});
  // The narrowest elements fill one access, unless the broadest would then take more than two.
  const int vector_bytes = p.target().vector_bytes;
  const auto [narrowest, broadest] = std::ranges::minmax(accesses, {}, &Access::bytes);
  const int most = std::max(std::min(vector_bytes / narrowest.bytes, 2 * vector_bytes / broadest.bytes), 1);
  // So do an interleaved access' records. Neighbouring threads then touch neighbouring bytes.
  for (const VectorAccess& access : accesses) {
    if (access.width() > 1)
      widest = std::min(widest, std::max(vector_bytes / (access.bytes * access.width()), 2));
  }
  const int preferred =
      align_for_vectors(fusion, loops, std::min(most, widest), allows_tail, p.assumptions());
  return p.choose("lanes", preferred, powers_of_two(1, most),
                  [&](int lanes) { return allows_tail || count_of(fusion, loops).is_multiple_of(lanes); });
}

int choose_tile(const Expr& length, int smallest, std::span<const int> classes, Planner& p) {
  const auto holds = [&](int tile) { return tile == kTile || p.assumptions().at_most(length, tile); };
  int preferred = kTile;
  if (const auto known = length.constant()) {
    preferred = power_of_two_above(static_cast<int>(std::min<std::int64_t>(*known, kTile)));
  } else if (const auto first = std::ranges::find_if(classes, holds); first != classes.end()) {
    preferred = *first;
  }
  return p.choose("tile", preferred, powers_of_two(smallest, kTile),
                  [&](int tile) { return tile >= smallest && holds(tile); });
}

int lanes_within(const Expr& count, int limit, std::initializer_list<int> classes,
                 symbolic::Assumptions& assumptions) {
  if (const auto known = count.constant())
    return power_of_two_below(static_cast<int>(std::min<std::int64_t>(*known, limit)));
  for (const int lanes : classes) {
    if (lanes <= limit && assumptions.at_most(lanes, count)) return lanes;
  }
  return 1;
}

}  // namespace samebits::schedule
