#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/target.h"
#include "graph/graph.h"
#include "kernel/ir.h"
#include "reference/interpreter.h"

namespace samebits::graph {

/// A recorded hand-written kernel: what a Call runs.
class CustomKernel {
 public:
  /// A parameter of the body that the caller supplies.
  struct Argument {
    DType dtype = DType::Float32;
    bool is_array = false;
  };

  struct Buffer {
    DType dtype = DType::Float32;
    bool is_output = false;
    bool is_zeroed = false;
    /// Among the inputs, or among the outputs.
    int position = 0;
  };

  /// Where a scalar parameter of the IR comes from.
  struct Parameter {
    enum class Source : std::uint8_t { Argument, BufferSize };
    Source source = Source::Argument;
    int index = 0;  ///< into `arguments` or `buffers`
  };

  /// The IR, with its warps of 32 fitted to the target's.
  [[nodiscard]] kernel::Kernel for_target(const Target& target) const;
  /// Roughly what a group costs a CPU, in the units of device::Launch::work.
  [[nodiscard]] int work_per_group() const;

  std::string name;
  kernel::Kernel code;
  std::vector<Argument> arguments;
  std::vector<Buffer> buffers;  ///< in the order that the IR binds them
  std::vector<Parameter> parameters;
};

/// If this output of the call must start as zeros, a call with no inputs that makes it so.
std::optional<Call> clearing_call(const Call& call, std::size_t output);

/// Runs calls in the reference interpreter, in the caller's floating-point mode.
reference::CallRunner call_runner(Bindings bindings);

}  // namespace samebits::graph
