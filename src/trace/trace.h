#pragma once

#include <cstdint>
#include <functional>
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
#include "trace/subgraph.h"

namespace samebits::trace {

/// Records what a function's body does. While it lives, it is this thread's current trace.
class Trace {
 public:
  /// `device` is that of the call's placed arguments, if it has any.
  Trace(symbolic::Bindings bindings, detail::DeviceState* device);
  enum class Purpose : std::uint8_t {
    Compile,
    Transform,  ///< keeps loops and rules for derivatives whole
    LoopBody,   ///< is compiled along with the trace around it
  };
  /// Within the current trace, if there is one. It shares that one's symbols, guards and device, and captures
  /// the values of it that it meets.
  explicit Trace(Purpose purpose);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Null when operations run at once.
  static Trace* current();
  /// The current trace, which must be the one with this serial number or lie within it.
  static Trace& owner_of(std::uint64_t serial);

  /// Adds a node on these inputs. An input that has elements is captured.
  Array add(graph::Operation operation, DType dtype, const Shape& shape, std::span<const Array> inputs = {});
  /// What the body receives for the call's arguments, which fit the convention. Before any other node.
  std::vector<Operand> add_arguments(const ArgumentConvention& convention,
                                     std::span<const Operand> arguments);
  graph::NodeId node_of(const Array& array);
  /// The value, placed on `device`, which every other placed value of the trace must share.
  Array place(const Array& value, Device device);

  // For a trace of another purpose than Compile.
  Arrays add_arguments(const std::vector<ArrayType>& types);
  Arrays add_equation(Equation equation, const Arrays& inputs, const std::vector<ArrayType>& outputs);
  Closure close(const Arrays& outputs);

  /// Outside `compile`, a derivative's trace knows its arguments, and so can work out any of its values.
  using Evaluator = std::function<std::optional<Array>(const Array&)>;
  void set_evaluator(Evaluator evaluator) { evaluator_ = std::move(evaluator); }
  /// The array with its elements, if it has them or they can be worked out now.
  static std::optional<Array> value_now(const Array& array);
  /// While it lives, operations on this thread run at once.
  class Pause {
   public:
    Pause();
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Trace* paused_;
  };

  [[nodiscard]] Purpose purpose() const { return purpose_; }
  /// Whether this is or lies within the trace of a compiled function.
  [[nodiscard]] bool is_compiling() const { return root_->purpose_ == Purpose::Compile; }

  [[nodiscard]] Dim dim(const symbolic::Expr& expr, std::int64_t value) const;
  [[nodiscard]] Scalar real(const symbolic::Number& number, double value) const;
  [[nodiscard]] detail::Formula formula_of(const symbolic::Number& number) const;

  graph::Graph& graph() { return graph_; }
  symbolic::Assumptions& assumptions() { return root_->assumptions_; }
  [[nodiscard]] const std::vector<Array>& captures() const { return captures_; }
  /// Null if nothing was placed.
  [[nodiscard]] detail::DeviceState* device() const { return root_->device_; }

 private:
  static Trace* find(std::uint64_t serial);
  graph::NodeId add_node(graph::Node node);
  graph::NodeId add_input(DType dtype, const Shape& shape);
  Array handle(graph::NodeId node, const Shape& shape, bool is_placed);

  std::uint64_t serial_;
  Purpose purpose_ = Purpose::Compile;
  Trace* outer_;
  /// The outermost of the traces that this lies within, or itself.
  Trace* root_ = this;
  detail::DeviceState* device_;
  graph::Graph graph_;
  symbolic::Assumptions assumptions_;
  std::shared_ptr<const std::vector<ArgumentConvention::Symbol>> symbols_;
  std::vector<graph::NodeId> inputs_;
  std::vector<Array> captures_;
  std::unordered_map<const detail::ArrayData*, graph::NodeId> captured_nodes_;
  std::unordered_map<graph::NodeId, Equation> whole_;  // by their first output
  Evaluator evaluator_;
};

/// Whether a transform will see what is done now.
bool is_transforming();

/// The number, as it is in this call, rounded to the dtype. Throws ValueError if an integer does not fit.
std::uint64_t bits_of(const Scalar& value, DType dtype);

// A symbolic number must belong to the current trace.
symbolic::Expr expr_of(const Dim& dim);
symbolic::Exprs exprs_of(const Shape& shape);
symbolic::Number number_of(const Scalar& scalar);
// The other way.
Dim dim_of(const symbolic::Expr& expr);
Shape dims_of(const symbolic::Exprs& exprs);
Scalar scalar_of(const symbolic::Number& number);

}  // namespace samebits::trace
