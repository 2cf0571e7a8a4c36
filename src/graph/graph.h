#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/op.h"
#include "kernel/custom_kernel.h"
#include "symbolic/expr.h"
#include "symbolic/number.h"

/// The traced program. Promotion and broadcasting are explicit nodes, so nothing downstream chooses a type.
namespace samebits::graph {

using symbolic::Expr;
using symbolic::Exprs;
using symbolic::Number;

using NodeId = std::int32_t;

/// The call's array number `index`: the arguments first, then what the function captured.
struct Input {
  int index = 0;
  friend bool operator==(const Input&, const Input&) = default;
};

/// Every element has these bits.
struct Constant {
  std::uint64_t bits = 0;
  friend bool operator==(const Constant&, const Constant&) = default;
};

/// Every element is this number, rounded to the node's dtype.
struct Parameter {
  Number number;
  friend bool operator==(const Parameter&, const Parameter&) = default;
};

/// 0, 1, 2 and so on along its one axis, as int32 or int64.
struct Iota {
  friend bool operator==(const Iota&, const Iota&) = default;
};

/// The inputs have the node's shape, and dtypes that fit the signature of `op`.
struct Elementwise {
  Op op = Op::Add;
  friend bool operator==(const Elementwise&, const Elementwise&) = default;
};

/// The same elements in row-major order.
struct Reshape {
  friend bool operator==(const Reshape&, const Reshape&) = default;
};

/// Axis i is the input's axis `axes[i]`.
struct Permute {
  std::vector<int> axes;
  friend bool operator==(const Permute&, const Permute&) = default;
};

/// The input has the same rank, and size 1 along each axis that `repeats` marks.
struct Broadcast {
  std::vector<bool> repeats;
  friend bool operator==(const Broadcast&, const Broadcast&) = default;
};

/// Position i along an axis of the smaller array is `start + i * step` in the larger, and is in range.
struct Window {
  Exprs starts;
  std::vector<std::int64_t> steps;
  friend bool operator==(const Window&, const Window&) = default;
};

/// The place in the larger array of this place in the window.
inline Exprs through(const Window& window, Exprs index) {
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] = window.starts[axis] + index[axis] * window.steps[axis];
  }
  return index;
}

struct Slice {
  Window window;
  friend bool operator==(const Slice&, const Slice&) = default;
};

/// (base, patch): the base, with the patch in place of the window.
struct Update {
  Window window;
  friend bool operator==(const Update&, const Update&) = default;
};

struct Concat {
  int axis = 0;
  friend bool operator==(const Concat&, const Concat&) = default;
};

/// (source, indices): `take_along_axis`. The indices are int32 or int64 and have the node's shape, as does
/// the source off the axis. A negative index counts from the end; one out of range is an IndexError.
struct Gather {
  int axis = 0;
  friend bool operator==(const Gather&, const Gather&) = default;
};

/// Folds away the last axis, which is not empty, in the contract's order. `op` is Add, Multiply, Minimum or
/// Maximum, and the dtype is a 32- or 64-bit integer or float.
struct Reduce {
  Op op = Op::Add;
  friend bool operator==(const Reduce&, const Reduce&) = default;
};

/// Inclusive running sums along the last axis, on the dtypes of Reduce. The axis is cut into tiles of
/// `kScanRun` runs of `kScanRun` elements, and an element's result is `tiles + (runs + elements)`: the result
/// at the end of the tile before, the tile's inner sum `runs + elements` at the end of the run before, and
/// the left-to-right sum of its own run. A term with nothing before it is left out.
struct Scan {
  friend bool operator==(const Scan&, const Scan&) = default;
};
inline constexpr int kScanRun = 32;

/// Runs a hand-written kernel on its inputs. The node has no elements itself: each output is a Result.
struct Call {
  std::shared_ptr<const kernel::CustomKernel> kernel;
  std::vector<std::pair<DType, Exprs>> outputs;
  std::vector<std::pair<DType, Number>> parameters;
  Expr groups;
  friend bool operator==(const Call&, const Call&) = default;
};

/// (call): its output number `index`.
struct Result {
  int index = 0;
  friend bool operator==(const Result&, const Result&) = default;
};

using Operation = std::variant<Input, Constant, Parameter, Iota, Elementwise, Reshape, Permute, Broadcast,
                               Slice, Update, Concat, Gather, Reduce, Scan, Call, Result>;

struct Node {
  Operation operation;
  DType dtype = DType::Float32;
  /// Where shapes must agree, their values do under the trace's guards; the expressions may differ.
  Exprs shape{};
  std::vector<NodeId> inputs{};

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&operation);
  }
  template <class... T>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<T>(operation) || ...);
  }
  friend bool operator==(const Node&, const Node&) = default;
};

struct Graph {
  /// A node's inputs come before it.
  std::vector<Node> nodes;
  std::vector<NodeId> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  [[nodiscard]] NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  /// Throws Error if an Elementwise node's types do not fit its signature.
  NodeId add(Node node);
};

/// The operation's name as a user knows it, such as "exp", "sum" or "reshape".
std::string name_of(const Node& node);
/// Such as "float32[8, s0]".
std::string type_of(const Node& node);
std::string to_string(const Graph& graph);

}  // namespace samebits::graph
