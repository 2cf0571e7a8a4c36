#include "kernel/builder.h"

#include <gtest/gtest.h>

#include <array>

#include "core/dtypes.h"
#include "host/scalar.h"
#include "samebits/error.h"

namespace samebits::kernel {
namespace {

constexpr Type kInt32{DType::Int32};

TEST(Builder, ReusesAPureInstructionOnlyWhereItIsVisible) {
  Builder b;
  const Value x = b.parameter(DType::Float32);
  const Value outer = b.apply(Op::Sqrt, {x});
  b.begin_if(b.parameter(DType::Bool));
  EXPECT_EQ(b.apply(Op::Sqrt, {x}), outer);
  const Value inner = b.apply(Op::Abs, {x});
  b.begin_else();
  EXPECT_NE(b.apply(Op::Abs, {x}), inner);
  b.end();
  for (int i = 0; i < 1000; ++i) b.integer(kInt32, i);
  EXPECT_EQ(b.apply(Op::Sqrt, {x}), outer);
  const Value variable = b.variable(b.apply(Op::Abs, {x}));
  EXPECT_NE(b.read(variable), b.read(variable));
  EXPECT_NO_THROW(verify(b.finish()));
}

TEST(Builder, FoldsConstantsAsTheReferenceComputesThem) {
  int folded = 0;
  for (const DType dtype : {DType::Bool, DType::Int8, DType::UInt16, DType::Int64, DType::UInt64}) {
    const std::uint64_t ones = dtype == DType::Bool ? 1 : bit_mask(dtype);
    const std::array values{std::uint64_t{0},   std::uint64_t{1},   7 & ones, ones,
                            lowest_bits(dtype), highest_bits(dtype)};
    for (const OpInfo& row : all_ops()) {
      if (!accepts(row.op, dtype) || row.arity > 2 || names_its_result(row.op)) continue;
      for (std::size_t i = 0; i < values.size() * values.size(); ++i) {
        const std::array pair{values[i % values.size()], values[i / values.size()]};
        const auto arguments = std::span(pair).first(row.arity);
        Builder b;
        std::vector<Value> operands;
        for (const std::uint64_t bits : arguments) operands.push_back(b.constant({dtype}, bits));
        const auto bits = b.constant_bits(b.apply(row.op, operands));
        if (!bits) continue;
        ++folded;
        EXPECT_EQ(*bits, host::evaluate(row.op, dtype, result_of(row.op, dtype), arguments))
            << row.name << ' ' << name(dtype) << ' ' << i;
      }
    }
  }
  EXPECT_GT(folded, 3000);
}

TEST(Builder, FoldsIntegerIdentitiesAndNoFloatOnes) {
  Builder b;
  const Value i = b.parameter(DType::Int32);
  EXPECT_EQ(b.apply(Op::Add, {b.integer(kInt32, 0), i}), i);
  EXPECT_EQ(b.apply(Op::Multiply, {i, b.integer(kInt32, 1)}), i);
  EXPECT_EQ(b.apply(Op::And, {i, b.integer(kInt32, -1)}), i);
  EXPECT_NE(b.apply(Op::Subtract, {b.integer(kInt32, 0), i}), i);
  const Value x = b.bitcast(i, DType::Float32);
  EXPECT_EQ(b.bitcast(x, DType::Int32), i);
  EXPECT_NE(b.apply(Op::Add, {x, b.real({DType::Float32}, 0)}), x);
  EXPECT_NE(b.cast(b.cast(x, DType::BFloat16), DType::Float32), x);
}

TEST(Builder, LooksThroughConcatAndPermute) {
  Builder b;
  const MemoryId memory = b.declare({Space::Buffer, DType::Float32});
  const Value low = b.load(memory, b.integer(kInt32, 0), 4);
  const Value high = b.load(memory, b.integer(kInt32, 8), 4);
  const Value both = b.concat({low, high});
  EXPECT_EQ(b.slice(both, 4, 4), high);
  EXPECT_EQ(b.extract(b.permute(both, {7, 2, 5}), 1), b.extract(low, 2));
  EXPECT_EQ(b.concat({b.slice(low, 0, 1), b.slice(low, 1, 3)}), low);
  EXPECT_EQ(b.constant_bits(b.extract(b.ramp({DType::Int32, 8}), 5)), 5U);
}

TEST(Builder, RefusesValuesAndMemoriesOfNoKernel) {
  Builder b;
  EXPECT_THROW(b.apply(Op::Abs, {Value{}}), KernelError);
  EXPECT_THROW(b.load({0}, b.integer(kInt32, 0)), KernelError);
  EXPECT_THROW(b.splat(b.ramp({DType::Int32, 2}), 4), KernelError);
}

TEST(Signature, ListsWhatALaunchNeeds) {
  Builder b;
  b.declare({Space::Buffer, DType::Int8});
  b.declare({Space::Shared, DType::Int8, 17});
  b.declare({Space::Shared, DType::Float32, 1});
  b.declare({Space::Fault, DType::Int32});
  const Value i = b.parameter(DType::Int32);
  b.store(b.declare({Space::Buffer, DType::Int32}), i, i);
  const Signature signature = signature_of(b.finish());
  ASSERT_EQ(signature.buffers.size(), 2);
  EXPECT_FALSE(signature.buffers[0].is_written);
  EXPECT_TRUE(signature.buffers[1].is_written);
  EXPECT_EQ(signature.shared_bytes, 32 + 16);
  EXPECT_TRUE(signature.reports_faults);
}

}  // namespace
}  // namespace samebits::kernel
