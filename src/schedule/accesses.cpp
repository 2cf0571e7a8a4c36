#include "schedule/accesses.h"

#include <algorithm>
#include <functional>

#include "core/integers.h"

namespace samebits::schedule {
namespace {

using symbolic::Atom;

/// A variable to stand for a position while a schedule is only being weighed.
constexpr int kProbeId = 1 << 19;

void substitute_symbol(Fusion& group, const Atom& symbol, const Expr& value) {
  const Expr::Replacement replacement = [&](const Atom& atom) {
    return atom.kind != Atom::Kind::Variable && atom.id == symbol.id ? std::optional(value) : std::nullopt;
  };
  const auto update = [&](Expr& expr) { expr = expr.substitute(replacement); };
  for (fusion::Variable& variable : group.variables) update(variable.extent);
  for (Store& store : group.stores) update(store.index);
  for (Term& term : group.terms) {
    update(term.index);
    update(term.extent);
  }
}

/// If the symbol is a multiple of `factor`, writes it as `factor * (symbol / factor)` throughout.
bool expose_multiple(Fusion& group, const symbolic::AtomRef& symbol, int factor,
                     symbolic::Assumptions& assumptions) {
  const Expr whole(symbol);
  if (!assumptions.divides(factor, whole)) return false;
  substitute_symbol(group, *symbol, whole / factor * factor);
  return true;
}

/// Tries to make each lone symbol of the sum, bare or divided by a constant, show itself a multiple of
/// `factor`.
void expose_terms(Fusion& group, const Expr& sum, int factor, symbolic::Assumptions& assumptions) {
  for (const symbolic::Monomial& monomial : sum.monomials()) {
    std::vector<symbolic::AtomRef> sizes = monomial.factors;
    std::erase_if(sizes, [](const symbolic::AtomRef& atom) { return !atom->variables.empty(); });
    if (monomial.coefficient % factor == 0 || sizes.size() != 1) continue;
    const Atom& size = *sizes.front();
    if (size.kind != Atom::Kind::Quotient) {
      expose_multiple(group, sizes.front(), factor, assumptions);
    } else if (size.dividend.as_symbol() != nullptr) {
      const std::int64_t divisor = size.divisor.constant().value_or(INT32_MAX);
      if (divisor > 1024) continue;
      expose_multiple(group, size.dividend.monomials().front().factors.front(),
                      factor * static_cast<int>(divisor), assumptions);
    }
  }
}

}  // namespace

std::vector<Access> accesses_of(const Fusion& group) {
  const auto bytes_of = [&](TermId id) { return static_cast<int>(item_size(group.terms[id].dtype)); };
  std::vector<Access> accesses;
  for (TermId id = 0; id < std::ssize(group.terms); ++id) {
    if (group.terms[id].kind == Term::Kind::Load)
      accesses.push_back({group.terms[id].index, bytes_of(id), id});
  }
  for (const Store& store : group.stores) accesses.push_back({store.index, bytes_of(store.term)});
  return accesses;
}

int cost_of(const Fusion& group) {
  int cost = static_cast<int>(group.stores.size());
  for (const Term& term : group.terms) {
    if (term.kind == Term::Kind::Constant || term.kind == Term::Kind::Parameter) continue;
    cost +=
        term.kind == Term::Kind::Elementwise ? info(term.op).cost + (is_narrow_float(term.dtype) ? 2 : 0) : 1;
  }
  return cost;
}

std::size_t mergeable_loops(const Fusion& group, std::span<const int> loops) {
  std::size_t count = std::min<std::size_t>(loops.size(), 1);
  for (; count < loops.size(); ++count) {
    const int inner = loops[loops.size() - count];
    const int outer = loops[loops.size() - count - 1];
    const auto continues = [&](const Expr& index) {
      const auto stride = index.stride_in(inner);
      return stride && index.stride_in(outer) == *stride * group.variables[inner].extent;
    };
    const auto term_continues = [&](const Term& term) { return continues(term.index); };
    const auto store_continues = [&](const Store& store) { return continues(store.index); };
    if (!std::ranges::all_of(group.terms, term_continues) ||
        !std::ranges::all_of(group.stores, store_continues))
      break;
  }
  return count;
}

std::optional<int> consecutive_across(const Fusion& group, int inner, std::span<const int> others) {
  const std::vector<Access> accesses = accesses_of(group);
  const auto bytes_along = [&](int loop) {
    int bytes = 0;
    for (const Access& access : accesses) {
      const bool is_large = access.index.uses(inner) && access.index.uses(loop);
      if (is_large && access.index.stride_in(loop) == Expr(1)) bytes += access.bytes;
    }
    return bytes;
  };
  const auto best = std::ranges::max_element(others, {}, bytes_along);
  if (best == others.end()) return std::nullopt;
  int along_inner = 0;
  for (const Access& access : accesses) {
    if (access.index.uses(*best) && access.index.stride_in(inner) == Expr(1)) along_inner += access.bytes;
  }
  return bytes_along(*best) > along_inner ? std::optional(*best) : std::nullopt;
}

void expose_multiples(Fusion& group, int loop, int factor, symbolic::Assumptions& assumptions) {
  expose_terms(group, Expr(group.variables[loop].extent), factor, assumptions);
}

bool expose_extent(Fusion& group, int loop, int extent, symbolic::Assumptions& assumptions) {
  const Expr size = group.variables[loop].extent;
  if (!assumptions.equal(size, extent)) return false;
  group.variables[loop].extent = extent;
  if (const Atom* symbol = size.as_symbol()) substitute_symbol(group, *symbol, extent);
  return true;
}

int align_for_vectors(Fusion& group, std::span<const int> loops, int widest, bool allows_tail,
                      Writer& writer) {
  if (loops.empty()) return 1;
  const auto is_consecutive = [&](const Access& access) {
    return access.index.stride_in(loops.back()) == Expr(1);
  };
  const auto consecutive_accesses = [&] {
    std::vector<Access> accesses = accesses_of(group);
    std::erase_if(accesses, std::not_fn(is_consecutive));
    return accesses;
  };
  std::vector<Access> accesses = consecutive_accesses();
  if (accesses.empty()) return 1;
  const int vector_bytes = writer.target().vector_bytes;
  const auto [narrowest, broadest] = std::ranges::minmax(accesses, {}, &Access::bytes);
  const int most =
      std::clamp(std::min(vector_bytes / narrowest.bytes, 2 * vector_bytes / broadest.bytes), 1, widest);

  // Loops that run as one need no alignment of their own.
  const bool is_flat = allows_tail && mergeable_loops(group, loops) == loops.size();
  if (!is_flat) expose_multiples(group, loops.back(), most, writer.assumptions());
  if (is_flat || group.variables[loops.back()].extent.is_multiple_of(most)) {
    for (std::size_t i = 0; i < accesses.size(); ++i, accesses = consecutive_accesses()) {
      const Expr start =
          is_flat ? Evaluator(writer, group).at(loops, 0).locate(accesses[i].index) : accesses[i].index;
      expose_terms(group, start, most, writer.assumptions());
    }
  }

  for (int lanes = most; lanes > 1; lanes /= 2) {
    const Expr count = count_of(group, loops);
    if (!allows_tail && !count.is_multiple_of(lanes)) continue;
    const Expr position =
        Expr::variable(kProbeId, symbolic::divide_up(count, lanes)) * lanes + Writer::lane(lanes);
    const Evaluator point = Evaluator(writer, group).at(loops, position);
    int balance = 0;  // the bytes that move as vectors, less those that cannot
    for (const Access& access : accesses) {
      const auto first = writer.first_lane(point.locate(access.index), lanes);
      balance += first && first->is_multiple_of(lanes) ? access.bytes : -access.bytes;
    }
    if (balance >= 0) return lanes;
  }
  return 1;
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
