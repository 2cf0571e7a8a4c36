#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "symbolic/guards.h"
#include "symbolic/interval.h"

namespace samebits::symbolic {

/// Covers all the values of some variables with regions, each of which is where some guards hold.
///
/// It takes a box of values, asks for the region of its lowest corner, and cuts the box until interval
/// arithmetic shows each part to be inside that region or outside it. A part that is outside starts again. So
/// the work follows the regions' boundaries, and not the number of values.
class Cover {
 public:
  struct Variable {
    std::int64_t low = 0;
    std::int64_t high = 0;
    /// Those that take its value.
    std::vector<int> symbols{};
  };

  struct Region {
    std::vector<Guards> guards{};
    /// They hold for these. A symbol of no variable always has the value that it has here.
    std::vector<std::int64_t> bindings{};
  };

  /// Takes a value for each variable.
  using RegionAt = std::function<Region(std::span<const std::int64_t>)>;

  /// Asks for regions until they hold every point. Throws ValueError if that takes too long to establish.
  static void run(std::span<const Variable> variables, const RegionAt& region_at);

 private:
  /// A guard whose symbols are the variables, by their numbers.
  using Condition = Guards::IntegerGuard;
  using Conditions = std::vector<Condition>;

  /// Variable `i` takes the values `offsets[i] + steps[i] * t`, for each t of `ranges[i]`. The steps let a
  /// box hold only the numbers with one remainder.
  struct Box {
    std::vector<Interval> ranges{};
    std::vector<std::int64_t> offsets{};
    std::vector<std::int64_t> steps{};

    [[nodiscard]] std::vector<std::int64_t> corner() const;
    [[nodiscard]] bool is_point() const;
  };

  Cover(std::span<const Variable> variables, const RegionAt& region_at);

  void cover(const Box& box);
  /// The conditions are in terms of the box's t.
  void refine(const Box& box, const Conditions& conditions);
  void split(const Box& box, const Conditions& undecided);
  void split_by_remainder(const Box& box, int variable, int modulus);
  Conditions conditions_at(std::span<const std::int64_t> point);
  /// Adds to `pinned` the variables of a guard that intervals cannot decide.
  Conditions conditions_of(const Region& region, std::set<int>& pinned) const;
  static WideInteger where_to_cut(const Condition& condition, std::vector<Interval> ranges, int variable);
  static std::optional<bool> decide(const Condition& condition, std::span<const Interval> ranges);

  std::span<const Variable> variables_;
  const RegionAt& region_at_;
  Box whole_;
  std::vector<Conditions> regions_;
  std::int64_t boxes_ = 0;
};

}  // namespace samebits::symbolic
