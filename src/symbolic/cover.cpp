#include "symbolic/cover.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/fail.h"

namespace samebits::symbolic {
namespace {

constexpr std::int64_t kMaxBoxes = std::int64_t{1} << 24;

struct Remainders {
  int variable;
  int modulus;
};

/// A remainder that wraps around many times in a box is settled sooner by parting a variable's values by
/// their own remainders than by halving their range.
std::optional<Remainders> remainders_to_part(const Expr& expr, std::span<const Interval> ranges) {
  const auto is_negative = [](const Monomial& monomial) { return monomial.coefficient < 0; };
  if (std::ranges::all_of(expr.monomials(), is_negative) ||
      std::ranges::none_of(expr.monomials(), is_negative))
    return std::nullopt;
  for (const Monomial& monomial : expr.monomials()) {
    for (const AtomRef& atom : monomial.factors) {
      const std::int64_t divisor = atom->divisor.constant().value_or(0);
      const auto quotients = divisor > 1 ? interval_of(Expr(atom), ranges) : std::nullopt;
      if (!quotients || quotients->width() <= divisor || divisor > INT32_MAX) continue;
      for (const Monomial& term : atom->dividend.monomials()) {
        const auto period = static_cast<int>(divisor / std::gcd(divisor, term.coefficient));
        const int modulus = period % 2 == 0 ? 2 : period;
        for (const AtomRef& factor : term.factors) {
          if (modulus > 1 && factor->kind != Atom::Kind::Quotient && ranges[factor->id].width() >= modulus)
            return Remainders{factor->id, modulus};
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::int64_t> Cover::Box::corner() const {
  std::vector<std::int64_t> point(ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i)
    point[i] = static_cast<std::int64_t>(offsets[i] + steps[i] * ranges[i].low);
  return point;
}

bool Cover::Box::is_point() const {
  return std::ranges::all_of(ranges, [](const Interval& range) { return range.width() == 0; });
}

Cover::Cover(std::span<const Variable> variables, const RegionAt& region_at)
    : variables_(variables), region_at_(region_at) {
  for (const Variable& variable : variables) whole_.ranges.push_back({variable.low, variable.high});
  whole_.offsets.resize(variables.size(), 0);
  whole_.steps.resize(variables.size(), 1);
}

void Cover::run(std::span<const Variable> variables, const RegionAt& region_at) {
  Cover search(variables, region_at);
  search.cover(search.whole_);
}

std::optional<bool> Cover::decide(const Condition& condition, std::span<const Interval> ranges) {
  const std::optional<Interval> values = interval_of(condition.symbols, ranges);
  if (!values) return std::nullopt;
  if (condition.test == Guards::Test::Less) {
    if (values->low < condition.bound && condition.bound <= values->high) return std::nullopt;
    return (values->high < condition.bound) == condition.answer;
  }
  const bool can_be_equal = values->low <= condition.bound && condition.bound <= values->high;
  if (can_be_equal && values->low != values->high) return std::nullopt;
  return can_be_equal == condition.answer;
}

Cover::Conditions Cover::conditions_of(const Region& region, std::set<int>& pinned) const {
  std::unordered_map<int, int> variable_of;
  for (int i = 0; i < std::ssize(variables_); ++i) {
    for (const int symbol : variables_[i].symbols) variable_of[symbol] = i;
  }
  const auto variables_in = [&](const Expr& expr) {
    std::set<int> symbols;
    collect_symbols(expr, symbols);
    std::set<int> found;
    for (const int symbol : symbols) {
      if (variable_of.contains(symbol)) found.insert(variable_of.at(symbol));
    }
    return found;
  };
  const Expr::Replacement in_variables = [&](const Atom& symbol) {
    return variable_of.contains(symbol.id) ? Expr::integer_symbol(variable_of.at(symbol.id))
                                           : Expr(region.bindings[symbol.id]);
  };

  Conditions conditions;
  const auto add = [&](Condition condition) {
    condition.symbols = condition.symbols.substitute(in_variables);
    const auto is_same = [&](const Condition& other) {
      return std::tie(other.test, other.bound, other.symbols) ==
             std::tie(condition.test, condition.bound, condition.symbols);
    };
    if (decide(condition, whole_.ranges) != true && std::ranges::none_of(conditions, is_same))
      conditions.push_back(std::move(condition));
  };
  for (const Guards& guards : region.guards) {
    for (const Condition& guard : guards.integers_) {
      try {
        if (!variables_in(guard.symbols).empty()) add(guard);
      } catch (const ValueError&) {  // a coefficient overflowed
        pinned.merge(variables_in(guard.symbols));
      }
    }
    for (const Guards::RealGuard& guard : guards.reals_) {
      for (const Exprs& side : {guard.a.integers(), guard.b.integers()}) {
        for (const Expr& integer : side) pinned.merge(variables_in(integer));
      }
    }
  }
  return conditions;
}

Cover::Conditions Cover::conditions_at(std::span<const std::int64_t> point) {
  std::vector<Interval> ranges;
  ranges.reserve(point.size());
  for (const std::int64_t value : point) ranges.push_back({value, value});
  for (const Conditions& known : std::views::reverse(regions_)) {
    if (std::ranges::all_of(known, [&](const Condition& each) { return decide(each, ranges) == true; }))
      return known;
  }

  std::set<int> pinned;
  Conditions conditions = conditions_of(region_at_(point), pinned);
  // There may be as many of the others as there are values, and none is met again for long.
  if (pinned.empty()) regions_.push_back(conditions);
  for (const int variable : pinned)
    conditions.emplace_back(Guards::Test::Equal, Expr::integer_symbol(variable), point[variable]).answer =
        true;
  return conditions;
}

void Cover::cover(const Box& box) {
  Conditions conditions = conditions_at(box.corner());
  if (box.is_point()) return;
  if (box.steps != whole_.steps) {
    const Expr::Replacement in_steps = [&](const Atom& variable) {
      return Expr::integer_symbol(variable.id) * box.steps[variable.id] + box.offsets[variable.id];
    };
    for (Condition& condition : conditions) condition.symbols = condition.symbols.substitute(in_steps);
  }
  std::erase_if(conditions, [&](const Condition& each) { return decide(each, box.ranges) == true; });
  if (!conditions.empty()) split(box, conditions);
}

void Cover::refine(const Box& box, const Conditions& conditions) {
  Conditions undecided;
  for (const Condition& condition : conditions) {
    const std::optional<bool> holds = decide(condition, box.ranges);
    if (holds == false || (!holds.has_value() && box.is_point())) return cover(box);
    if (!holds.has_value()) undecided.push_back(condition);
  }
  if (!undecided.empty()) split(box, undecided);
}

void Cover::split(const Box& box, const Conditions& undecided) {
  if (++boxes_ > kMaxBoxes) {
    fail<ValueError>(
        "the bounds hold too many combinations of values to tell which kernels they need; "
        "narrow them");
  }
  // The fewer variables a condition has, the shorter is its boundary.
  const auto variables_in = [&](const Condition& condition) {
    std::set<int> open;
    collect_symbols(condition.symbols, open);
    std::erase_if(open, [&](int variable) { return box.ranges[variable].width() == 0; });
    return open;
  };
  const Condition& simplest = *std::ranges::min_element(
      undecided, {}, [&](const Condition& each) { return variables_in(each).size(); });
  if (const auto remainders = remainders_to_part(simplest.symbols, box.ranges))
    return split_by_remainder(box, remainders->variable, remainders->modulus);

  const std::set<int> open = variables_in(simplest);
  int widest = 0;
  const auto rank = [&](int variable) {
    return std::pair(open.contains(variable), box.ranges[variable].width());
  };
  for (int variable = 1; variable < std::ssize(box.ranges); ++variable)
    widest = std::ranges::max(widest, variable, {}, rank);
  const Interval range = box.ranges[widest];
  const WideInteger middle = where_to_cut(simplest, box.ranges, widest);
  Box half = box;
  for (const Interval& part : {Interval{range.low, middle}, Interval{middle + 1, range.high}}) {
    half.ranges[widest] = part;
    refine(half, undecided);
  }
}

/// Where that settles the condition on both sides, or else in the middle.
WideInteger Cover::where_to_cut(const Condition& condition, std::vector<Interval> ranges, int variable) {
  const Interval whole = ranges[variable];
  const auto is_settled = [&](Interval part) {
    ranges[variable] = part;
    return decide(condition, ranges).has_value();
  };
  const WideInteger middle = whole.low + whole.width() / 2;
  if (!is_settled({whole.low, whole.low}) || !is_settled({whole.high, whole.high})) return middle;
  Interval cut = whole;
  while (cut.width() > 1) {
    const WideInteger trial = cut.low + cut.width() / 2;
    (is_settled({whole.low, trial}) ? cut.low : cut.high) = trial;
  }
  return is_settled({cut.high, whole.high}) ? cut.low : middle;
}

void Cover::split_by_remainder(const Box& box, int variable, int modulus) {
  const Interval range = box.ranges[variable];
  for (int remainder = 0; remainder < modulus; ++remainder) {
    Box part = box;
    part.offsets[variable] =
        static_cast<std::int64_t>(box.offsets[variable] + box.steps[variable] * (range.low + remainder));
    part.steps[variable] *= modulus;
    part.ranges[variable] = {0, (range.width() - remainder) / modulus};
    cover(part);
  }
}

}  // namespace samebits::symbolic
