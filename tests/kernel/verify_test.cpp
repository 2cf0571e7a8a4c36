#include <gmock/gmock.h>

#include "kernel/builder.h"
#include "samebits/error.h"

namespace samebits::kernel {
namespace {

class Verifier : public testing::Test {
 protected:
  /// Expects the message for the kernel that `add` leaves, and then takes its instructions back.
  template <class Add>
  void expect(const std::string& message, const Add& add) {
    const Kernel valid = b.kernel();
    add();
    const Kernel broken = b.finish();
    EXPECT_THAT([&] { verify(broken); }, testing::ThrowsMessage<KernelError>(testing::HasSubstr(message)));
    b.kernel() = valid;
  }

  void expect(const std::string& message, const Instruction& instruction) {
    expect(message, [&] { b.kernel().instructions.push_back(instruction); });
  }

  Builder b;
  MemoryId floats = b.declare({Space::Buffer, DType::Float32});
  MemoryId integers = b.declare({Space::Buffer, DType::Int32});
  MemoryId own = b.declare({Space::Private, DType::Int32, 4});
  Value i = b.parameter(DType::Int32);
  Value x = b.parameter(DType::Float32);
  Value flag = b.parameter(DType::Bool);
  Value is = b.splat(i, 4);
  Value xs = b.splat(x, 4);
  Value flags = b.splat(flag, 2);
  Value total = b.variable(x);
};

constexpr Type kBool{DType::Bool};
constexpr Type kInt{DType::Int32};
constexpr Type kFloat{DType::Float32};

Instruction operation(Op op, Type type, std::vector<Value> operands) {
  return {.kind = Kind::Elementwise, .type = type, .op = op, .operands = std::move(operands)};
}

TEST_F(Verifier, AcceptsAWellFormedKernelAndPrintsIt) {
  b.repeat(i, i, i,
           [&](Value k) { b.when(flag, [&] { b.store(floats, k, b.apply(Op::Add, {xs, xs}), flag); }); });
  EXPECT_NO_THROW(verify(b.kernel()));
  EXPECT_THAT(to_string(b.kernel()), testing::EndsWith("  %7: int32 = for %0 %0 %0\n"
                                                       "    if %2\n"
                                                       "      %9: float32x4 = add %4 %4\n"
                                                       "      store @0 %9 %7 %2\n"
                                                       "    end\n"
                                                       "  end\n"));
}

TEST_F(Verifier, RejectsADotOfAnythingButPackedBytes) {
  const Value word = b.bitcast(i, DType::UInt32);
  expect("packed bytes must be uint32, not int32", [&] { b.dot(word, i, i, kSignedBytes); });
  expect("packed bytes must be uint32x4, not uint32", [&] { b.dot(word, word, is, kSignedBytes); });
  expect("the accumulator must be int32, not float32", [&] { b.dot(word, word, x, kSignedBytes); });
  expect("no byte is as large as 256", [&] { b.dot(word, word, i, 256); });
}

TEST_F(Verifier, RejectsAComparisonWhoseInputsWereConvertedToItsResultType) {
  expect("less does not take (bool, float32) to bool",
         [&] { b.apply(Op::Less, {b.cast(x, DType::Bool), x}); });
  expect("less does not take (float32, float32) to float32", operation(Op::Less, kFloat, {x, x}));
}

TEST_F(Verifier, RejectsMisshapenMatrixOperations) {
  const MemoryId tile = b.declare({Space::Shared, DType::UInt32, 1024});
  const MemoryId later = b.declare({Space::Shared, DType::UInt32, 1024});
  const Value a = b.bitcast(is, DType::UInt32);
  const Value two = b.slice(a, 0, 2);
  expect("needs whole warps", [&] { b.matrix_dot(a, two, is); });
  expect("needs warps in fours", [&] { b.tile_dot(tile, i, {0}, 8, a); });
  b.kernel().group_size = 128;
  expect("B must be uint32x2, not uint32x4", [&] { b.matrix_dot(a, a, is); });
  expect("C must be int32x4, not float32x4", [&] { b.matrix_dot(a, two, xs); });
  expect("first shared array", [&] { b.tile_dot(later, i, {0}, 8, a); });
  expect("no chunk of a tile starts at 32", [&] { b.tile_dot(tile, i, {32}, 8, a); });
  expect("A must be uint32x8", [&] { b.tile_dot(tile, i, {0, 8}, 8, a); });
  expect("a power of two of columns", [&] { b.tile_dot(tile, i, {0}, 24, a); });
  expect("C must be int32x8", [&] { b.tile_dot(tile, i, {0}, 16, a, is); });
  expect("goes to shared memory", [&] { b.copy_async(own, i, integers, i, 4); });
}

TEST_F(Verifier, RejectsOperandsThatDoNotFitTheSignature) {
  expect(
      "add does not take (float32, int32) to int32; nothing converts without a cast, in `%7: int32 = add %1 "
      "%0`",
      [&] { b.apply(Op::Add, {x, i}); });
  expect("add does not take (float32, int32)", [&] { b.apply(Op::Add, {x, b.integer(kInt, 0)}); });
  expect("sqrt does not take (int32)", [&] { b.apply(Op::Sqrt, {i}); });
  expect("where does not take (int32, float32, float32)", [&] { b.apply(Op::Where, {i, x, x}); });
  expect("bitcast does not take (float32) to int64", [&] { b.bitcast(x, DType::Int64); });
  expect("raw_cast does not take (int32)", [&] { b.convert(Op::RawCast, i, DType::Int8); });
  expect("expected 2 operands, not 1", [&] { b.apply(Op::Add, {x}); });
  expect("an operand has 1 lanes and the result has 4", [&] { b.apply(Op::Add, {x, xs}); });
}

TEST_F(Verifier, RejectsBadLeavesAndLanes) {
  expect("the bits do not fit uint8", [&] { b.constant({DType::UInt8}, 256); });
  expect("the bits do not fit bool", [&] { b.constant(kBool, 2); });
  expect("at least one lane", [&] { b.constant({DType::Int32, 0}, 0); });
  expect("no such parameter", Instruction{.kind = Kind::Parameter, .immediate = 3});
  expect("the result must be int32, not float32", Instruction{.kind = Kind::Parameter, .type = kFloat});
  expect("a position is a scalar int32 or int64", [&] { b.position(Position::Group, DType::UInt8); });
  expect("no such position", Instruction{.kind = Kind::Position, .type = kInt, .immediate = 3});
  expect("each part must be float32, not int32", [&] { b.concat({x, i}); });
  expect("a float32x4 has no lane 4", [&] { b.extract(xs, 4); });
  expect("the operand must be boolx4", [&] { b.any_lane(xs); });
}

TEST_F(Verifier, RejectsBadAccesses) {
  expect("the memory holds float32, not int32", [&] { b.store(floats, i, i); });
  expect("the memory holds uint8, not uint32",
         [&] { b.store(b.declare({Space::Buffer, DType::UInt8}), i, b.cast(i, DType::UInt32)); });
  expect("no such memory", [&] { b.store({9}, i, x); });
  expect("the index must be int32 or int64, not float32", [&] { b.load(floats, x); });
  expect("the index has 4 lanes and the value has 1", [&] { b.store(floats, is, x); });
  expect("the mask must be boolx4, not boolx2", [&] { b.store(floats, i, xs, flags); });
  expect("a streaming store is unmasked", [&] { b.store(floats, i, xs, flag, StoreHint::Streaming); });
  expect("the index must be a scalar", [&] { b.prefetch(floats, is); });
  expect("atomics need int32 or uint32", [&] { b.atomic(Op::Add, floats, i, x); });
  expect("there is no atomic multiply", [&] { b.atomic(Op::Multiply, integers, i, i); });
  expect("memory that threads share", [&] { b.atomic(Op::Add, own, i, i); });
  expect("a cluster store needs shared memory", [&] { b.cluster_store(floats, i, x, i); });
}

TEST_F(Verifier, RejectsBadDeclarations) {
  expect("must have 1 to", [&] { b.declare({Space::Shared, DType::Int8, 0}); });
  expect("at most one fault record", [&] { b.declare({Space::Fault, DType::Float32}); });
  expect("must be positive", [&] { b.kernel().cluster_size = 0; });
}

TEST_F(Verifier, RejectsBadScopes) {
  expect("%7 is used before it is defined", operation(Op::Abs, kFloat, {{7}}));
  expect("%8 is used outside the region", [&] {
    b.begin_if(flag);
    const Value inner = b.read(total);
    b.begin_else();
    b.write(total, inner);
    b.end();
  });
  expect("%7 is used outside the region", [&] {
    const Value counter = b.begin_for(i, i, i);
    b.end();
    b.load(floats, counter);
  });
  expect("%7 has no result", [&] {
    b.barrier();
    b.begin_if({7});
  });
  expect("the variable %6 must be read first", [&] { b.store(floats, i, total); });
  expect("%1 is not a variable", [&] { b.write(x, x); });
  expect("the written value must be float32, not int32", [&] { b.write(total, i); });
}

TEST_F(Verifier, RejectsBadControlFlow) {
  expect("this region is never closed, in `loop`", [&] { b.begin_loop(); });
  expect("no region to close", [&] { b.end(); });
  expect("an else must follow an if", [&] {
    b.begin_loop();
    b.begin_else();
  });
  expect("no loop to leave", [&] { b.when(flag, [&] { b.break_if(flag); }); });
  expect("the condition must be bool, not boolx2", [&] { b.begin_if(flags); });
  expect("a counter is a scalar integer", [&] { b.begin_for(x, x, x); });
  expect("each bound and the step must be int32", [&] { b.begin_for(i, x, i); });
  expect("the step must be positive", [&] { b.begin_for(i, i, b.integer(kInt, -1)); });
  expect("the place must be int32", [&] { b.warp_shuffle(x, x); });
  expect("beyond the widest warp", [&] { b.warp_shuffle_xor(x, 64); });
  expect("the condition must be bool", [&] { b.warp_ballot(i, 32); });
}

}  // namespace
}  // namespace samebits::kernel
