#pragma once

#include "samebits/attention.h"
#include "transform/transform.h"

/// What the rules of several transforms need to know about a kind of node.
namespace samebits::transform {

/// The options with which `attention` gives this dense node, for these inputs.
AttentionOptions options_of(const graph::Attention& node, const Arrays& inputs);

/// A Gather's indices, with size 1 along the other axes along which they only repeat. That many axes of the
/// value, in front, are a batch.
Array distinct_indices(const Site& site, int axis, int batch_axes = 0);

/// The elements that a Scatter may update, as a table with a row for each key.
class ScatterRows {
 public:
  /// The base and the values may have one axis of a batch in front.
  ScatterRows(const graph::Scatter& node, const Array& base, const Array& values, int batch_axes = 0);

  /// Of an array like the base.
  [[nodiscard]] Array of(const Array& whole) const;
  [[nodiscard]] Array put_back(const Array& whole, const Array& rows) const;

 private:
  Shape starts_;
  std::vector<std::int64_t> steps_;
  Shape lengths_;
  std::vector<int> order_;  // of the axes, with those of the keys first
  Shape table_;
};

/// The public scatter with this `op`.
Array scatter_by(std::optional<Op> op, const Array& x, const std::vector<Index>& items,
                 const Operand& values);

}  // namespace samebits::transform
