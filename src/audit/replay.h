#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dispatch/traced.h"
#include "executor/call_frame.h"
#include "reference/interpreter.h"

namespace samebits::auditing {

/// Runs parts of a traced call again, in each of the three ways. It writes to none of the arguments.
class Replay {
 public:
  Replay(const dispatch::Traced& traced, std::span<const Operand> arguments, bool shapeless);

  [[nodiscard]] const graph::Graph& graph() const { return traced_.recording.graph; }
  /// A hand-written kernel counts as one operation for each of its Results.
  [[nodiscard]] const std::vector<graph::NodeId>& operands_of(graph::NodeId node) const;
  /// The nodes that these need, and they themselves, in order.
  [[nodiscard]] std::vector<graph::NodeId> ancestry(std::span<const graph::NodeId> nodes) const;

  using Visit =
      std::function<void(graph::NodeId, std::span<const host::Tensor> operands, const host::Tensor& result)>;
  /// Runs the ancestry of `nodes` on the device, one operation at a time, and shows each result.
  void eagerly(std::span<const graph::NodeId> nodes, const Visit& visit);
  /// Compiles the ancestry of the node as a function of its own.
  host::Tensor compiled(graph::NodeId node);
  /// One operation, which is not an Input.
  [[nodiscard]] host::Tensor on_reference(graph::NodeId node, std::span<const host::Tensor> operands) const;
  /// Whether the hand-written kernel behind this Result reads or makes a subnormal.
  [[nodiscard]] bool kernel_meets_subnormal(graph::NodeId result,
                                            std::span<const host::Tensor> operands) const;

  [[nodiscard]] symbolic::Bindings bindings() const { return frame_.bindings(); }

 private:
  /// The operation as a graph of its own, whose inputs are numbered from `first_input`.
  [[nodiscard]] graph::Graph alone(graph::NodeId node, int first_input) const;
  Array eager(graph::NodeId id, std::span<const Array> x);
  Array run(graph::Graph part, executor::CallFrame& frame) const;

  const dispatch::Traced& traced_;
  const Function::Call call_;
  const CompileOptions options_;
  executor::CallFrame frame_{call_, options_};
};

}  // namespace samebits::auditing
