#pragma once

#include <functional>
#include <span>
#include <vector>

#include "reference/interpreter.h"
#include "runtime/call_frame.h"
#include "runtime/traced.h"

namespace samebits::auditing {

/// Runs parts of a traced call again, in each of the three ways. It writes to none of the arguments.
class Replay {
 public:
  Replay(const runtime::Traced& traced, std::span<const Operand> arguments, bool shapeless);

  [[nodiscard]] const graph::Graph& graph() const { return traced_.graph; }
  /// The nodes that these need, and they themselves, in order.
  [[nodiscard]] std::vector<graph::NodeId> ancestry(std::span<const graph::NodeId> nodes) const;

  using Visit = std::function<void(graph::NodeId, std::span<const reference::Tensor> operands,
                                   const reference::Tensor& result)>;
  /// Runs the ancestry of `nodes` on the device, one operation at a time, and shows each result.
  void eagerly(std::span<const graph::NodeId> nodes, const Visit& visit);
  /// Compiles the ancestry of the node as a function of its own.
  reference::Tensor compiled(graph::NodeId node);
  /// One operation, which must be one that `has_reference`.
  [[nodiscard]] reference::Tensor on_reference(graph::NodeId node,
                                               std::span<const reference::Tensor> operands) const;
  /// False for an input, and for a hand-written kernel, whose code is its only meaning.
  [[nodiscard]] bool has_reference(graph::NodeId node) const;

 private:
  Array eager(graph::NodeId id, std::span<const Array> operands);

  const runtime::Traced& traced_;
  const Function::Call call_;
  const CompileOptions options_;
  runtime::CallFrame frame_{call_, options_};
};

}  // namespace samebits::auditing
