#include "schedule/planner.h"

namespace samebits::schedule {

int Planner::choose(std::string_view name, int preferred, std::vector<int> others, const IsValid& is_valid) {
  std::optional<int> value = preferred;
  if (decide_) {
    std::erase(others, preferred);
    others.insert(others.begin(), preferred);
    value = decide_(name, others, [&](int candidate) { return !is_valid || is_valid(candidate); });
  }
  if (!value) throw DeadEnd();  // NOLINT(hicpp-exception-baseclass): it never leaves this layer
  config_.settings.push_back({std::string(name), *value});
  return *value;
}

std::vector<int> powers_of_two(int first, int last) {
  std::vector<int> values;
  for (int value = first; value <= last; value *= 2) values.push_back(value);
  return values;
}

}  // namespace samebits::schedule
