#include "schedule/unroll.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "schedule/accesses.h"
#include "schedule/interleaving.h"

namespace samebits::schedule {
namespace {

using fusion::kNoTerm;

/// Copies a map's terms once for each of `factor` iterations. The masks of a concat then become constants, so
/// a copy takes only the part that it needs. Equal terms are shared.
class Unroller {
 public:
  Unroller(const Fusion& map, int factor) : old_(map), factor_(factor), coordinates_(map) {}

  Fusion run() {
    const int loop = old_.rows.back();
    const Expr extent = old_.variables[loop].extent / factor_;
    new_ = {.variables = old_.variables, .rows = old_.rows, .magnitudes = old_.magnitudes};
    for (fusion::Variable& variable : new_.variables) variable.source = kNoTerm;
    new_.variables[loop].extent = extent;
    if (extent == 1) new_.rows.pop_back();
    for (int iteration = 0; iteration < factor_; ++iteration) {
      copies_.assign(old_.terms.size(), kNoTerm);
      coordinates_.set(loop, (extent == 1 ? 0 : Expr::variable(loop, extent) * factor_) + iteration);
      for (const TermId check : old_.checks) {
        const TermId mask = old_.terms[check].mask;
        if (mask == kNoTerm || known(copy(mask)) != false) copy(check);
      }
      for (const Store& store : old_.stores)
        new_.stores.push_back({copy(store.term), store.buffer, locate(store.index)});
    }
    return std::move(new_);
  }

 private:
  static Term truth(bool value) { return {.dtype = DType::Bool, .bits = value ? 1U : 0U}; }

  /// Of a new term that is a bool.
  [[nodiscard]] std::optional<bool> known(TermId id) const {
    const Term& term = new_.terms[id];
    return term.kind == Term::Kind::Constant ? std::optional(term.bits != 0) : std::nullopt;
  }

  TermId add(Term term) {
    const auto parts = [](const Term& t) {
      return std::tie(t.kind, t.dtype, t.op, t.operands, t.mask, t.bits, t.number, t.buffer, t.index,
                      t.extent);
    };
    const auto twin =
        std::ranges::find_if(new_.terms, [&](const Term& t) { return parts(t) == parts(term); });
    const auto id = static_cast<TermId>(twin - new_.terms.begin());
    if (twin != new_.terms.end()) return id;
    if (term.kind == Term::Kind::Bound) {
      new_.checks.push_back(id);
      new_.variables.push_back({term.extent, id});
    }
    new_.terms.push_back(std::move(term));
    return id;
  }

  /// Each copy of a gather's index has its own variable.
  Expr locate(const Expr& index) {
    for (const int variable : index.variables()) {
      const auto& [extent, source] = old_.variables[variable];
      if (source == kNoTerm) continue;
      const TermId bound = copy(source);
      const auto own = std::ranges::find(new_.variables, bound, &fusion::Variable::source);
      coordinates_.set(variable, Expr::variable(static_cast<int>(own - new_.variables.begin()), extent));
    }
    return coordinates_.locate(index);
  }

  TermId copy(TermId id) {
    if (copies_[id] == kNoTerm) copies_[id] = make_copy(old_.terms[id]);
    return copies_[id];
  }

  TermId make_copy(Term term) {
    const auto is = [&](Op op) { return term.kind == Term::Kind::Elementwise && term.op == op; };
    if (is(Op::Where)) {
      if (const auto condition = known(copy(term.operands[0])))
        return copy(term.operands[*condition ? 1 : 2]);
    }
    if (is(Op::And) && term.dtype == DType::Bool) {
      for (const int side : {0, 1}) {
        if (const auto is_on = known(copy(term.operands[side])))
          return copy(term.operands[*is_on ? 1 - side : side]);
      }
    }
    for (TermId& operand : term.operands) operand = copy(operand);
    if (term.mask != kNoTerm) term.mask = known(copy(term.mask)) == true ? kNoTerm : copy(term.mask);
    term.index = locate(term.index);
    if (term.kind == Term::Kind::InRange) {
      const Expr room = term.extent - 1 - term.index;
      if (term.index.is_non_negative() && room.is_non_negative()) return add(truth(true));
      if ((-1 - term.index).is_non_negative() || (-1 - room).is_non_negative()) return add(truth(false));
    }
    return add(std::move(term));
  }

  const Fusion& old_;
  int factor_;
  Fusion new_;
  Coordinates coordinates_;
  std::vector<TermId> copies_;
};

/// A small constant by which an index divides the loop's variable.
std::optional<int> period_of(const Fusion& map, int loop) {
  for (const Term& term : map.terms) {
    for (const symbolic::Monomial& monomial : term.index.monomials()) {
      for (const symbolic::AtomRef& atom : monomial.factors) {
        if (atom->kind != symbolic::Atom::Kind::Quotient || !atom->dividend.uses(loop)) continue;
        const std::int64_t divisor = atom->divisor.constant().value_or(0);
        if (divisor > 1 && divisor <= kMostFields) return static_cast<int>(divisor);
      }
    }
  }
  return std::nullopt;
}

/// Whether lanes that run on from one record into the next would gather, or take turns. A GPU's lanes are
/// scalars anyway, so it does not mind gathering what is the same for every record.
bool has_irregular_records(const Fusion& map, const Target& target) {
  if (map.rows.size() < 2 || mergeable_loops(map, map.rows) > 1) return false;
  if (!target.is_gpu()) return true;
  const int fields = map.rows.back();
  const int records = map.rows[map.rows.size() - 2];
  const auto takes_turns = [&](const Term& term) {
    return term.kind == Term::Kind::InRange && term.index.uses(fields);
  };
  const auto gathers = [&](const Access& access) {
    return access.index.uses(records) && access.index.uses(fields) &&
           access.index.stride_in(fields) != Expr(1);
  };
  return std::ranges::any_of(map.terms, takes_turns) || std::ranges::any_of(accesses_of(map), gathers);
}

bool has_only_vector_accesses(const Fusion& map) {
  return !map.rows.empty() && std::ranges::all_of(accesses_of(map), [&](const Access& access) {
    return !access.index.uses(map.rows.back()) || vector_stride(map, access, map.rows.back());
  });
}

}  // namespace

void choose_unrolling(Fusion& map, Planner& p) {
  if (map.rows.empty()) return;
  const int loop = map.rows.back();
  const Expr extent = map.variables[loop].extent;
  std::optional<int> factor = period_of(map, loop);
  const std::int64_t fields = extent.constant().value_or(0);
  if (fields > 1 && fields <= kMostFields && has_irregular_records(map, p.target()))
    factor = static_cast<int>(fields);
  if (!factor || !p.assumptions().divides(*factor, extent)) return;
  Fusion unrolled = Unroller(map, *factor).run();
  // Past this, the accesses take little of the time, and more copies would only be slower to compile.
  constexpr int kMostCost = 300;
  const bool is_compact = cost_of(unrolled) <= std::max(kMostCost, cost_of(map));
  if (p.choose_whether("unrolls", is_compact && has_only_vector_accesses(unrolled)))
    map = std::move(unrolled);
}

}  // namespace samebits::schedule
