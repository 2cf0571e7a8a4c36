#pragma once

#include <span>

#include "graph/graph.h"

/// Row-major index arithmetic.
namespace samebits::graph {

inline Exprs dense_strides(std::span<const Expr> shape) {
  Exprs strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

inline Expr flatten(std::span<const Expr> index, std::span<const Expr> shape) {
  Expr position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

inline Exprs unflatten(const Expr& position, std::span<const Expr> shape) {
  const Exprs strides = dense_strides(shape);
  Exprs index;
  Expr outer = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr whole = shape[axis] == 1 ? outer : position / strides[axis];
    index.push_back(whole - outer * shape[axis]);
    outer = whole;
  }
  return index;
}

/// The place in the larger array of this place in the window.
inline Exprs through(const Window& window, Exprs index) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = window.starts[axis] + index[axis] * window.steps[axis];
  }
  return index;
}

}  // namespace samebits::graph
