#include "kernel/custom_kernel.h"

#include <algorithm>

#include "kernel/rewrite.h"
#include "kernel/structure.h"

namespace samebits::kernel {
namespace {

using Index = Staged<std::int32_t>;

/// A hardware warp of 64 holds two of the language's, which must not see each other.
Value within_half_warp(Builder& builder, const Instruction& instruction) {
  const Index half = Index(builder.position(Position::Thread)) & kVirtualWarpSize;
  if (instruction.kind == Kind::WarpShuffle) {
    return builder.warp_shuffle(instruction.operands[0], (Index(instruction.operands[1]) | half).value());
  }
  const Staged<std::uint64_t> votes(builder.warp_ballot(instruction.operands[0], 64));
  return convert<std::uint32_t>(votes >> convert<std::uint64_t>(half)).value();
}

}  // namespace

Kernel CustomKernel::for_target(const Target& target) const {
  Kernel copy = code;
  if (target.warp_size != 64) return copy;
  const auto matches = [](const Instruction& each) {
    return each.kind == Kind::WarpShuffle || each.kind == Kind::WarpBallot;
  };
  return rewrite(copy, matches, within_half_warp);
}

int CustomKernel::work_per_group() const {
  if (known_work) return *known_work;
  // The threads run as scalar code, and a loop's length is unknown.
  constexpr std::int64_t kScalarCost = 8;
  constexpr std::int64_t kAssumedPasses = 16;
  const bool has_loop = std::ranges::any_of(code.instructions, [](const Instruction& each) {
    return each.kind == Kind::For || each.kind == Kind::Loop;
  });
  const std::int64_t work = std::ssize(code.instructions) * code.group_size * kScalarCost;
  return static_cast<int>(std::min<std::int64_t>(has_loop ? work * kAssumedPasses : work, 1 << 24));
}

bool CustomKernel::zeroes_output(int position) const {
  return std::ranges::any_of(
      buffers, [&](const Buffer& buffer) { return buffer.is_zeroed && buffer.position == position; });
}

std::optional<int> CustomKernel::start_of_output(int position) const {
  const auto found = std::ranges::find_if(
      buffers, [&](const Buffer& buffer) { return buffer.is_output && buffer.position == position; });
  return found != buffers.end() ? found->start : std::nullopt;
}

std::shared_ptr<const CustomKernel> clearing_kernel(DType dtype, DType size_dtype) {
  Builder builder;
  builder.kernel().group_size = kClearingGroupSize;
  const MemoryId output = builder.declare({Space::Buffer, dtype});
  const Value size = builder.parameter(size_dtype);
  const auto place = [&](Position which) { return builder.cast(builder.position(which), size_dtype); };
  const Value first = builder.apply(
      Op::Multiply, {place(Position::Group), builder.integer({size_dtype}, kClearingGroupSize)});
  const Value i = builder.apply(Op::Add, {first, place(Position::Thread)});
  builder.store(output, i, builder.constant({dtype}, 0), builder.apply(Op::Less, {i, size}));
  auto result = std::make_shared<CustomKernel>();
  result->name = "clear";
  result->code = builder.finish();
  result->buffers = {{.dtype = dtype, .is_output = true}};
  using Source = CustomKernel::Parameter::Source;
  result->parameters = {{size_dtype == DType::Int32 ? Source::BufferSize : Source::LongBufferSize, 0}};
  return result;
}

}  // namespace samebits::kernel
