#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolic/number.h"

namespace samebits::symbolic {

/// Adds the ids of those that occur.
void collect_symbols(const Expr& expr, std::set<int>& symbols);

/// One guard, apart from any trace.
struct Condition {
  enum class Relation : std::uint8_t { SameBits, Equal, Less, AtMost };  // the last only for reals
  Relation relation = Relation::Equal;
  /// Whether it compares doubles. Otherwise both sides are integers.
  bool is_real = false;
  Number left = Expr();
  Number right = Expr();
  bool answer = true;
};

/// As people would write it, such as "s0 < 1024".
std::string to_string(const Condition& condition);

/// The answers on which a trace or a plan was built. It serves any call that gives the same answers.
class Guards {
 public:
  [[nodiscard]] bool hold(Bindings bindings) const;
  [[nodiscard]] std::vector<Condition> list() const;
  /// The same as text.
  [[nodiscard]] std::vector<std::string> conditions() const;

 private:
  friend class Assumptions;
  friend class Cover;

  enum class Test : std::uint8_t { Equal, Less };
  /// A comparison with its symbols moved to the left and its constants to the right.
  struct IntegerGuard {
    IntegerGuard(Test test, const Expr& left, const Expr& right);
    Test test;
    Expr symbols;
    WideInteger bound;
    bool answer = false;
    [[nodiscard]] bool ask(Bindings bindings) const;
  };
  using Relation = Condition::Relation;
  struct RealGuard {
    Relation relation;
    Number a;
    Number b;
    bool answer;
    [[nodiscard]] bool ask(Bindings bindings) const;
  };

  std::vector<IntegerGuard> integers_;
  std::vector<RealGuard> reals_;
};

/// Answers questions about symbols from the call at hand, and records a guard for each answer that it cannot
/// prove. Nothing else reads a symbol's value, which is why compiled code is never stale.
class Assumptions {
 public:
  explicit Assumptions(Bindings bindings) : bindings_(bindings.begin(), bindings.end()) {}

  bool equal(const Expr& a, const Expr& b);
  bool less(const Expr& a, const Expr& b);
  bool at_most(const Expr& a, const Expr& b) { return !less(b, a); }
  bool divides(std::int64_t divisor, const Expr& expr) { return equal(expr % divisor, 0); }
  std::int64_t value(const Expr& expr);

  bool equal_reals(const Number& a, const Number& b) { return ask(Guards::Relation::Equal, a, b); }
  bool less_reals(const Number& a, const Number& b) { return ask(Guards::Relation::Less, a, b); }
  bool at_most_reals(const Number& a, const Number& b) { return ask(Guards::Relation::AtMost, a, b); }
  double real_value(const Number& number);
  /// Whether asking again gives the same answer.
  bool holds(const Condition& condition);

  /// Whether the two are equal by what has been asked already. Records nothing.
  [[nodiscard]] bool known_equal(const Expr& a, const Expr& b) const;
  /// Takes what `earlier` found equal as known here, without guarding it again.
  void inherit_equalities(const Assumptions& earlier);

  /// Rewrites each symbol that was found equal to something simpler, so that equal sizes look alike.
  [[nodiscard]] Expr unify(const Expr& expr) const;

  /// Reading these records no guard. They are for numbers that stay symbolic.
  [[nodiscard]] Bindings bindings() const { return bindings_; }
  [[nodiscard]] const Guards& guards() const { return guards_; }

 private:
  bool ask(Guards::IntegerGuard guard);
  bool ask(Guards::Relation relation, const Number& a, const Number& b);
  void learn_equality(const Expr& a, const Expr& b);

  std::vector<std::int64_t> bindings_;
  Guards guards_;
  std::unordered_multimap<std::size_t, std::size_t> guard_positions_;  // by the hash of the comparison
  std::unordered_map<int, Expr> replacements_;
  std::unordered_map<int, std::set<int>> dependents_;  // the symbols whose replacements mention this one
  Exprs known_zeros_;
};

}  // namespace samebits::symbolic
