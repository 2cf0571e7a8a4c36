#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "schedule/schedule.h"

namespace samebits::schedule {

/// What a schedule makes its choices through. For each one it states the value that its heuristic prefers,
/// and the others that would be correct. That one description serves to pick a configuration, to list them
/// all, and to check one that is given.
///
/// An ordinary compile takes each preferred value and never calls `is_valid`, so a question that only
/// `is_valid` asks about a symbolic size costs it no time and no guard. Such a function must change nothing.
class Planner {
 public:
  using IsValid = std::function<bool(int)>;
  /// Takes one of `values`, of which the preferred is first, or none if it finds no valid one.
  using Decide = std::function<std::optional<int>(std::string_view name, std::span<const int> values,
                                                  const IsValid& is_valid)>;
  /// Thrown through the schedule when `Decide` takes no value.
  struct DeadEnd {};

  /// Without `decide`, the heuristic decides.
  Planner(const Task& task, std::string_view schedule, Decide decide = {})
      : task_(task), decide_(std::move(decide)), config_{std::string(schedule)} {}

  [[nodiscard]] const Target& target() const { return task_.target; }
  [[nodiscard]] symbolic::Assumptions& assumptions() const { return task_.assumptions; }
  [[nodiscard]] const fusion::Buffer& buffer(fusion::BufferId id) const { return task_.buffers[id]; }
  /// The bytes of shared memory that a workgroup can take and still leave room for others on its
  /// multiprocessor.
  [[nodiscard]] int shared_budget() const { return std::min(target().max_shared_bytes, 48 << 10); }

  /// `preferred`, or one of `others`. Where all earlier choices took the preferred value, this one's must be
  /// valid too.
  int choose(std::string_view name, int preferred, std::vector<int> others, const IsValid& is_valid = {});
  /// A choice that is open either way.
  bool choose_whether(std::string_view name, bool preferred) {
    return choose(name, preferred ? 1 : 0, {0, 1}) != 0;
  }
  /// Whether to leave the step to a later schedule, although this one could run it. Only the heuristic does.
  template <class Condition>
  bool declines_if(const Condition& is_poor_choice) {
    return !decide_ && is_poor_choice();
  }

  /// The choices so far.
  [[nodiscard]] const Config& config() const { return config_; }

 private:
  const Task& task_;
  Decide decide_;
  Config config_;
};

/// `first`, twice that, and so on up to `last`.
std::vector<int> powers_of_two(int first, int last);

}  // namespace samebits::schedule
