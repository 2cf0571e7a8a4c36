#pragma once

#include <algorithm>
#include <span>

#include "symbolic/expr.h"

/// Row-major index arithmetic.
namespace samebits::symbolic {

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

/// The index of the same element under another shape. An axis that both shapes have at their start or end
/// keeps its index, which the algebra could not always recover from a division by a symbolic size.
inline Exprs reshaped(std::span<const Expr> index, std::span<const Expr> from, std::span<const Expr> to) {
  Exprs result(to.size());
  std::size_t first = 0;  // the axes of `from` and `to` that are left: [first, end)
  std::size_t end = from.size();
  std::size_t to_first = 0;
  std::size_t to_end = to.size();
  while (first < end && to_first < to_end) {
    if (from[first] == 1) {
      ++first;
    } else if (from[end - 1] == 1) {
      --end;
    } else if (to[to_first] == 1) {
      ++to_first;
    } else if (to[to_end - 1] == 1) {
      --to_end;
    } else if (from[first] == to[to_first]) {
      result[to_first++] = index[first++];
    } else if (from[end - 1] == to[to_end - 1]) {
      result[--to_end] = index[--end];
    } else {
      break;
    }
  }
  const Expr position = flatten(index.subspan(first, end - first), from.subspan(first, end - first));
  std::ranges::copy(unflatten(position, to.subspan(to_first, to_end - to_first)),
                    std::span(result).subspan(to_first).begin());
  return result;
}

}  // namespace samebits::symbolic
