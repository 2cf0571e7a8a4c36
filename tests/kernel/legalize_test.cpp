// The form of legalised kernels. Their results are tested on each device.

#include "kernel/legalize.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/targets.h"
#include "kernel/builder.h"
#include "kernel/structure.h"
#include "samebits/error.h"

namespace samebits::kernel {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kX86 = "llvm:x86_64-unknown-linux-gnu";

class Legalize : public testing::Test {
 protected:
  Value input(DType dtype, int lanes, Value mask = {}) {
    return b.load(b.declare({Space::Buffer, dtype}), index, lanes, mask);
  }
  void output(Value value, Value mask = {}) {
    b.store(b.declare({Space::Buffer, b.type(value).dtype}), index, value, mask);
  }
  void run(std::string_view target) { legal = legalize(b.kernel(), target_named(target)); }

  [[nodiscard]] auto count(Kind kind) const {
    return std::ranges::count(legal.instructions, kind, &Instruction::kind);
  }
  [[nodiscard]] auto count(Op op) const {
    return std::ranges::count_if(legal.instructions, [&](const Instruction& each) {
      return each.kind == Kind::Elementwise && each.op == op;
    });
  }

  Builder b;
  Value index = b.parameter(DType::Int32);
  Kernel legal;
};

/// The promises of legalize.h for one instruction.
bool is_printable(const Kernel& kernel, const Instruction& instruction, const Target& target) {
  const DType to = instruction.type.dtype;
  if (is_narrow_float(to) && target.support(to).conversion != Support::Native) return false;
  if (is_integer(to) && target.support(to).arithmetic == Support::Emulated) return false;
  if (instruction.kind == Kind::Load || instruction.kind == Kind::Store) {
    return kernel[instruction.memory].dtype != DType::Bool && !(target.is_gpu() && mask_of(instruction));
  }
  if (instruction.kind != Kind::Elementwise) return true;
  const Op op = instruction.op;
  const DType from = kernel[instruction.operands.back()].type.dtype;
  if (target.is_gpu() && instruction.type.lanes > (target.language == Language::Cuda ? 2 : 1)) return false;
  if (op == Op::Minimum || op == Op::Maximum)
    return is_integer(from) || (is_float(from) && target.has_float_minimum);
  if (op == Op::Cast && is_float(to)) return is_float(from) || bit_width(from) >= 32;
  if (op == Op::Cast) return is_integer(to) && !is_float(from);
  constexpr std::array kLowered{Op::FloorDivide, Op::Remainder,  Op::Pow,
                                Op::ShiftLeft,   Op::ShiftRight, Op::SaturatingCast,
                                Op::IsInf,       Op::IsFinite,   Op::SignBit};
  return info(op).op_class != OpClass::Function && std::ranges::count(kLowered, op) == 0;
}

TEST(LegalKernels, HoldOnlyWhatAPrinterTakes) {
  for (const char* name :
       {kX86, "llvm:aarch64-unknown-linux-gnu", "cuda:sm_70", "cuda:sm_90", "hip", "metal", "wgsl"}) {
    const Target target = target_named(name);
    const auto exists = [&](DType dtype) { return target.support(dtype).buffer != Support::Absent; };
    for (const DType dtype : kAllDTypes) {
      if (!exists(dtype)) continue;
      Builder b;
      const Value i = b.parameter(DType::Int32);
      const Value mask = b.load(b.declare({Space::Buffer, DType::Bool}), i, 2);
      const MemoryId memory = b.declare({Space::Buffer, dtype});
      const Value x = b.load(memory, i, 2, mask);
      const auto keep = [&](Value result) { b.store(memory, i, b.cast(result, dtype)); };
      for (const OpInfo& row : all_ops()) {
        if (!accepts(row.op, dtype) || row.op == Op::Where || names_its_result(row.op)) continue;
        keep(b.apply(row.op, std::vector(row.arity, x)));
      }
      for (const DType other : kAllDTypes) {
        if (exists(other)) keep(b.convert(Op::SaturatingCast, x, other));
      }
      const Kernel legal = legalize(b.finish(), target);
      for (Value at{0}; at.id < std::ssize(legal.instructions); ++at.id) {
        ASSERT_TRUE(is_printable(legal, legal[at], target)) << name << ": " << to_string(legal, at);
      }
    }
  }
}

TEST_F(Legalize, ChainedBFloat16ArithmeticOnACpuIsNeitherPackedNorTestedForNan) {
  const Value x = input(DType::BFloat16, 16);
  output(b.apply(Op::Add, {b.apply(Op::Multiply, {x, x}), x}));
  run(kX86);
  EXPECT_EQ(count(Op::IsNan), 0);
  EXPECT_EQ(count(Op::Cast), 2);
}

TEST_F(Legalize, MovedNarrowFloatsAreNeverWidened) {
  const Value x = input(DType::Float8E5M2, 16);
  output(b.apply(Op::Where, {input(DType::Bool, 16), b.apply(Op::Negative, {x}), b.apply(Op::Abs, {x})}));
  run(kX86);
  EXPECT_THAT(to_string(legal), testing::Not(HasSubstr("float")));
}

TEST_F(Legalize, AMaximumWithAConstantIsOneComparison) {
  output(b.apply(Op::Maximum, {input(DType::Float32, 8), b.real({DType::Float32, 8}, -3)}));
  run(kX86);
  EXPECT_EQ(count(Kind::Elementwise), 2);
}

TEST_F(Legalize, CudaKeepsPairsPackedFromLoadToStore) {
  const Value x = input(DType::BFloat16, 16);
  output(b.apply(Op::Add, {b.apply(Op::Multiply, {b.apply(Op::Negative, {x}), x}), x}));
  run("cuda:sm_90");
  EXPECT_EQ(count(Kind::Load), 2);
  EXPECT_EQ(count(Kind::Store), 2);
  EXPECT_EQ(count(Op::Multiply), 8);
  EXPECT_EQ(count(Op::Cast) + count(Op::Or) + count(Op::RawShiftRight), 0);
}

TEST_F(Legalize, AScalarMaskIsOneBranchAndAVectorMaskKeepsTheWideAccess) {
  const Value x = input(DType::Float32, 4, b.parameter(DType::Bool));
  output(x, b.apply(Op::Less, {x, b.real({DType::Float32, 4}, 0)}));
  run("metal");
  EXPECT_EQ(count(Kind::Load), 1);
  EXPECT_EQ(count(Kind::Store), 1 + 4);
  EXPECT_EQ(count(Kind::If), 1 + 1 + 4);
}

TEST_F(Legalize, DeadCodeIncludesUnreadVariablesAndEmptyLoops) {
  const Value x = input(DType::Float32, 1);
  const Value unread = b.variable(x);
  b.repeat(index, index, index, [&](Value) { b.write(unread, b.apply(Op::Exp, {b.read(unread)})); });
  output(x);
  run(kX86);
  EXPECT_EQ(legal.instructions.size(), 3);
}

TEST_F(Legalize, WarpOperationsGoThroughSharedMemoryOnlyWhereThereAreNone) {
  b.kernel().group_size = 64;
  output(b.warp_shuffle_xor(input(DType::Float32, 1), 1));
  run("wgsl");
  EXPECT_EQ(count(Kind::WarpShuffleXor), 0);
  EXPECT_EQ(signature_of(legal).shared_bytes, 64 * 4);
  run("metal");
  EXPECT_EQ(count(Kind::WarpShuffleXor), 1);
  EXPECT_EQ(count(Kind::Barrier), 0);
}

TEST_F(Legalize, NamesWhatATargetLacks) {
  output(input(DType::Float64, 3));
  EXPECT_THAT([&] { run("metal"); }, ThrowsMessage<TypeError>(HasSubstr("Metal has no float64")));
  EXPECT_THAT([&] { run("cuda"); }, ThrowsMessage<KernelError>(HasSubstr("powers of two, not 3")));
  b.cluster_barrier();
  EXPECT_THAT([&] { run(kX86); }, ThrowsMessage<KernelError>(HasSubstr("the CPU has no clusters")));
  b.declare({Space::Scratch, DType::Int32});
  EXPECT_THAT([&] { run("hip"); }, ThrowsMessage<KernelError>(HasSubstr("only a CPU has scratch")));
}

TEST(Targets, AreFoundByName) {
  EXPECT_EQ(target_named("cuda").max_cluster_size, 16);
  EXPECT_FALSE(target_named("cuda:sm_75").has_float_minimum);
  EXPECT_EQ(target_named("hip").warp_size, 64);
  EXPECT_EQ(target_named("hip:gfx1100").warp_size, 32);
  for (const char* name : {"opencl", "cuda:90", "hip:sm_90", "metal:3"})
    EXPECT_THROW(target_named(name), ValueError);
}

}  // namespace
}  // namespace samebits::kernel
