#include "language/custom_kernel.h"

#include <algorithm>

#include "kernel/rewrite.h"
#include "kernel/structure.h"
#include "reference/kernel_interpreter.h"
#include "reference/scalar.h"

namespace samebits::graph {
namespace {

using kernel::Builder;
using kernel::Instruction;
using kernel::Kind;
using kernel::Position;
using Index = kernel::Staged<std::int32_t>;

constexpr int kClearingGroupSize = 256;

/// A hardware warp of 64 holds two of the language's, which must not see each other.
kernel::Value within_half_warp(Builder& builder, const Instruction& instruction) {
  const Index half = Index(builder.position(Position::Thread)) & kernel::kVirtualWarpSize;
  if (instruction.kind == Kind::WarpShuffle) {
    return builder.warp_shuffle(instruction.operands[0], (Index(instruction.operands[1]) | half).value());
  }
  const kernel::Staged<std::uint64_t> votes(builder.warp_ballot(instruction.operands[0], 64));
  return convert<std::uint32_t>(votes >> convert<std::uint64_t>(half)).value();
}

std::shared_ptr<const CustomKernel> clearing_kernel(DType dtype) {
  Builder builder;
  const kernel::Staging staging(builder);
  builder.kernel().group_size = kClearingGroupSize;
  const kernel::MemoryId output = builder.declare({kernel::Space::Buffer, dtype});
  const Index size(builder.parameter(DType::Int32));
  const Index i = Index(builder.position(Position::Group)) * kClearingGroupSize +
                  Index(builder.position(Position::Thread));
  builder.store(output, i.value(), builder.constant({dtype}, 0), (i < size).value());
  auto result = std::make_shared<CustomKernel>();
  result->name = "clear";
  result->code = builder.finish();
  result->buffers = {{.dtype = dtype, .is_output = true}};
  result->parameters = {{CustomKernel::Parameter::Source::BufferSize, 0}};
  return result;
}

std::vector<reference::Tensor> interpret_call(const Call& call,
                                              std::span<const reference::Tensor* const> inputs,
                                              Bindings bindings) {
  std::vector<reference::Tensor> outputs;
  for (const auto& [dtype, shape] : call.outputs) {
    const std::size_t bytes = product(shape).evaluate(bindings) * item_size(dtype);
    outputs.push_back({dtype, evaluate(shape, bindings), std::vector<std::byte>(bytes)});
  }
  std::vector<std::span<std::byte>> buffers;
  for (const CustomKernel::Buffer& buffer : call.kernel->buffers) {
    // The language has no way to write to an input.
    auto& tensor = buffer.is_output ? outputs[buffer.position]
                                    : const_cast<reference::Tensor&>(*inputs[buffer.position]);
    buffers.emplace_back(tensor.bytes);
  }
  std::vector<std::uint64_t> parameters;
  parameters.reserve(call.parameters.size());
  for (const auto& [dtype, number] : call.parameters)
    parameters.push_back(reference::bits_of(number, bindings, dtype));
  reference::run_kernel(call.kernel->code, buffers, parameters, call.groups.evaluate(bindings));
  return outputs;
}

}  // namespace

kernel::Kernel CustomKernel::for_target(const Target& target) const {
  kernel::Kernel copy = code;
  if (target.warp_size != 64) return copy;
  const auto matches = [](const Instruction& each) {
    return each.kind == Kind::WarpShuffle || each.kind == Kind::WarpBallot;
  };
  return kernel::rewrite(copy, matches, within_half_warp);
}

int CustomKernel::work_per_group() const {
  // The threads run as scalar code, and a loop's length is unknown.
  constexpr std::int64_t kScalarCost = 8;
  constexpr std::int64_t kAssumedPasses = 16;
  const bool has_loop = std::ranges::any_of(code.instructions, [](const Instruction& each) {
    return each.kind == Kind::For || each.kind == Kind::Loop;
  });
  const std::int64_t work = std::ssize(code.instructions) * code.group_size * kScalarCost;
  return static_cast<int>(std::min<std::int64_t>(has_loop ? work * kAssumedPasses : work, 1 << 24));
}

std::optional<Call> clearing_call(const Call& call, std::size_t output) {
  const bool is_zeroed = std::ranges::any_of(call.kernel->buffers, [&](const CustomKernel::Buffer& buffer) {
    return buffer.is_zeroed && buffer.position == static_cast<int>(output);
  });
  if (!is_zeroed) return std::nullopt;
  const auto& [dtype, shape] = call.outputs[output];
  const Expr size = product(shape);
  return Call{clearing_kernel(dtype),
              {call.outputs[output]},
              {{DType::Int32, size}},
              divide_up(size, kClearingGroupSize)};
}

reference::CallRunner call_runner(Bindings bindings) {
  return [bindings](const Call& call, std::span<const reference::Tensor* const> inputs) {
    return interpret_call(call, inputs, bindings);
  };
}

}  // namespace samebits::graph
