#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"
#include "host/tensor.h"
#include "samebits/audit.h"

namespace samebits::auditing {

using host::Tensor;

/// How two results of one operation on the same operands differ.
struct Comparison {
  std::int64_t declared = 0;
  std::int64_t undeclared = 0;
  /// In row-major order, of the first undeclared difference, or else of the first declared one.
  std::optional<std::int64_t> position{};
  /// The deviation that accounts for that one.
  std::string deviation{};
};

/// Elements that the contract leaves open do not count. With no operands, no difference is tolerated.
Comparison compare(const graph::Node& node, std::span<const Tensor> operands, const Tensor& a,
                   const Tensor& b, std::span<const std::string> deviations,
                   symbolic::Bindings bindings = {});

struct Outcomes {
  const Tensor& reference;
  const Tensor& eager;
  const Tensor& compiled;
};

/// The comparison must have a position.
Difference describe(const graph::Node& node, std::span<const Tensor> operands, const Comparison& comparison,
                    const Outcomes& outcomes);

}  // namespace samebits::auditing
