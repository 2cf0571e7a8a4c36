#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "array/array_data.h"
#include "graph/graph.h"
#include "module/convention.h"
#include "samebits/detail/binding.h"
#include "symbolic/guards.h"

namespace samebits::trace {

/// Records what a function's body does. While it lives, it is this thread's current trace.
class Trace {
 public:
  /// `device` is that of the call's placed arguments, if it has any.
  Trace(symbolic::Bindings bindings, detail::DeviceState* device);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Null when operations run at once.
  static Trace* current();
  /// The current trace, which must be the one with this serial number.
  static Trace& owner_of(std::uint64_t serial);

  /// Adds a node on these inputs. An input that has elements is captured.
  Array add(graph::Operation operation, DType dtype, const Shape& shape, std::span<const Array> inputs = {});
  /// What the body receives for the call's arguments, which fit the convention. Before any other node.
  std::vector<Operand> add_arguments(const ArgumentConvention& convention,
                                     std::span<const Operand> arguments);
  graph::NodeId node_of(const Array& array);
  /// The value, placed on `device`, which every other placed value of the trace must share.
  Array place(const Array& value, Device device);

  [[nodiscard]] Dim dim(const symbolic::Expr& expr, std::int64_t value) const;
  [[nodiscard]] Scalar real(const symbolic::Number& number, double value) const;
  [[nodiscard]] detail::Formula formula_of(const symbolic::Number& number) const;

  graph::Graph& graph() { return graph_; }
  symbolic::Assumptions& assumptions() { return assumptions_; }
  [[nodiscard]] const std::vector<Array>& captures() const { return captures_; }
  /// Null if nothing was placed.
  [[nodiscard]] detail::DeviceState* device() const { return device_; }

 private:
  graph::NodeId add_node(graph::Node node);
  Array handle(graph::NodeId node, const Shape& shape, bool is_placed);

  std::uint64_t serial_;
  Trace* outer_;
  detail::DeviceState* device_;
  graph::Graph graph_;
  symbolic::Assumptions assumptions_;
  std::shared_ptr<const std::vector<ArgumentConvention::Symbol>> symbols_;
  int input_count_ = 0;
  std::vector<Array> captures_;
  std::unordered_map<const detail::ArrayData*, graph::NodeId> captured_nodes_;
};

/// The number, as it is in this call, rounded to the dtype. Throws ValueError if an integer does not fit.
std::uint64_t bits_of(const Scalar& value, DType dtype);

// A symbolic number must belong to the current trace.
symbolic::Expr expr_of(const Dim& dim);
symbolic::Exprs exprs_of(const Shape& shape);
symbolic::Number number_of(const Scalar& scalar);

}  // namespace samebits::trace
