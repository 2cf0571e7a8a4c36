#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace samebits {

/// One axis, several, or by default all. A negative axis counts from the end.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : list_(std::vector<int>{axis}) {}
  Axes(std::initializer_list<int> axes) : list_(std::vector<int>(axes)) {}
  /// An empty vector names no axis.
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}
  /// Keeps `sum(x, true)`, meant as `keepdims`, from passing for axis 1.
  Axes(std::same_as<bool> auto) = delete;

  /// Absent for all axes.
  [[nodiscard]] const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

}  // namespace samebits
