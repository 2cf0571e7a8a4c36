#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/target.h"
#include "kernel/ir.h"

namespace samebits::kernel {

/// A recorded hand-written kernel: what a graph::Call runs.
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
    /// For an output that is updated: the position of the input that it starts as.
    std::optional<int> start{};
    /// Whether it may have 2^31 elements or more.
    bool may_be_large = false;
  };

  /// Where a scalar parameter of the IR comes from.
  struct Parameter {
    enum class Source : std::uint8_t {
      Argument,
      BufferSize,      ///< int32, and the greatest of those for a large buffer
      LongBufferSize,  ///< int64
    };
    Source source = Source::Argument;
    int index = 0;  ///< into `arguments` or `buffers`
  };

  /// The IR, with its warps of 32 fitted to the target's.
  [[nodiscard]] Kernel for_target(const Target& target) const;
  /// Roughly what a group costs a CPU, in the units of device::Launch::work.
  [[nodiscard]] int work_per_group() const;

  /// Whether the kernel adds to this output, which must then start as zeros.
  [[nodiscard]] bool zeroes_output(int position) const;

  /// The input that this output starts as, if the kernel updates one.
  [[nodiscard]] std::optional<int> start_of_output(int position) const;

  std::string name;
  Kernel code;
  std::vector<Argument> arguments;
  std::vector<Buffer> buffers;  ///< in the order that the IR binds them
  std::vector<Parameter> parameters;
  /// `work_per_group`, where the kernel's author knows it.
  std::optional<int> known_work;
};

inline constexpr int kClearingGroupSize = 256;

/// Fills its one output with zeros, a thread to an element. Its one parameter is the output's size, which
/// is an int32 or an int64.
std::shared_ptr<const CustomKernel> clearing_kernel(DType dtype, DType size_dtype);

}  // namespace samebits::kernel
