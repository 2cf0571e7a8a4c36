// Each kind of kernel instruction, through legalisation and LLVM, against the reference interpreter.

#include <algorithm>

#include "core/dtypes.h"
#include "cpu/machines.h"
#include "kernel/staged.h"

namespace samebits::test {
namespace {

using kernel::Builder;
using kernel::MemoryId;
using kernel::Position;
using kernel::Space;
using kernel::Value;
using Index = kernel::Staged<std::int32_t>;

constexpr int kCount = 1024;

/// Each group loads a vector of each operand, and stores each result in a buffer of its own.
struct ElementwiseCase : KernelCase {
  explicit ElementwiseCase(int lane_count) : lanes(lane_count) { groups = kCount / lanes; }

  Value operand(DType dtype, unsigned seed) {
    return builder.load(input(dtype, sample_bits(dtype, kCount, seed)), first, lanes);
  }
  void keep(Value result) { builder.store(output(builder.type(result).dtype, kCount), first, result); }

  int lanes;
  Value first = builder.apply(Op::Multiply, {builder.position(Position::Group), index(lanes)});
};

bool is_long(Op op, DType dtype) { return is_float(dtype) && info(op).cost > 10; }

void keep_results(ElementwiseCase& test_case, DType dtype, bool wants_long) {
  Builder& builder = test_case.builder;
  const std::vector<Value> operands{test_case.operand(dtype, 0), test_case.operand(dtype, 1),
                                    test_case.operand(dtype, 2)};
  for (const OpInfo& row : all_ops()) {
    if (row.op_class == OpClass::Machine || !accepts(row.op, dtype) || is_long(row.op, dtype) != wants_long)
      continue;
    if (row.op == Op::Where) {
      test_case.keep(builder.apply(row.op, {test_case.operand(DType::Bool, 4), operands[0], operands[1]}));
    } else if (!names_its_result(row.op)) {
      test_case.keep(builder.apply(row.op, {operands.begin(), operands.begin() + row.arity}));
    } else {
      for (const DType to : kAllDTypes) {
        if (fits_signature(row.op, std::array{dtype}, to))
          test_case.keep(builder.convert(row.op, operands[0], to));
      }
    }
  }
}

TEST_P(OnEachMachine, PrimitivesAndCastsOfEveryDType) {
  for (const DType dtype : kAllDTypes) {
    for (const int lanes : {1, 8}) {
      SCOPED_TRACE(to_string(kernel::Type{dtype, lanes}));
      ElementwiseCase test_case(lanes);
      keep_results(test_case, dtype, false);
      expect_reference_bits(test_case);
    }
  }
}

TEST_P(OnEachMachine, ElementaryFunctions) {
  for (const kernel::Type type :
       {kernel::Type{DType::Float32, 4}, {DType::Float64, 2}, {DType::BFloat16, 1}}) {
    SCOPED_TRACE(to_string(type));
    ElementwiseCase test_case(type.lanes);
    keep_results(test_case, type.dtype, true);
    expect_reference_bits(test_case);
  }
}

TEST_P(OnEachMachine, OperationsWithAConstantOperand) {
  for (const DType dtype : {DType::Int8, DType::UInt32, DType::Int64, DType::Float32, DType::BFloat16}) {
    SCOPED_TRACE(name(dtype));
    ElementwiseCase test_case(4);
    Builder& builder = test_case.builder;
    const Value x = test_case.operand(dtype, 0);
    for (const std::uint64_t bits : sample_bits(dtype, 12, 0)) {
      const Value constant = builder.constant({dtype, 4}, bits);
      for (const Op op : {Op::Minimum, Op::Maximum, Op::Add, Op::Multiply, Op::FloorDivide, Op::Remainder,
                          Op::Pow, Op::ShiftRight, Op::And}) {
        if (!accepts(op, dtype) || is_long(op, dtype)) continue;
        test_case.keep(builder.apply(op, {x, constant}));
        test_case.keep(builder.apply(op, {constant, x}));
      }
    }
    expect_reference_bits(test_case);
  }
}

TEST_P(OnEachMachine, NarrowFloatsRoundAfterEachOperationAndKeepMovedBits) {
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float8E4M3FN, DType::Float8E5M2}) {
    SCOPED_TRACE(name(dtype));
    ElementwiseCase test_case(16);
    Builder& builder = test_case.builder;
    const Value a = test_case.operand(dtype, 0);
    const Value b = test_case.operand(dtype, 1);
    const Value narrowed = builder.cast(test_case.operand(DType::Float32, 2), dtype);
    const Value sum = builder.apply(
        Op::Add, {builder.apply(Op::Multiply, {a, b}), builder.apply(Op::Maximum, {narrowed, b})});
    test_case.keep(builder.apply(Op::Divide, {sum, builder.apply(Op::Negative, {a})}));
    const Value moved = builder.apply(Op::Where, {builder.apply(Op::Less, {a, b}), a, b});
    test_case.keep(builder.bitcast(builder.read(builder.variable(moved)), unsigned_twin(dtype)));
    expect_reference_bits(test_case);
  }
}

TEST_P(OnEachMachine, MaskedAccessesTouchOnlyTheirLanes) {
  for (const DType dtype : {DType::Bool, DType::Float16, DType::Float32, DType::Int64}) {
    for (const int lanes : {3, 8, 64}) {
      SCOPED_TRACE(to_string(kernel::Type{dtype, lanes}));
      KernelCase test_case;
      Builder& builder = test_case.builder;
      const kernel::Staging staging(builder);
      const int count = 3 * lanes - 2;
      test_case.groups = 4;
      const MemoryId source = test_case.input(dtype, sample_bits(dtype, count, 0));
      const Index first = Index(builder.position(Position::Group)) * lanes;
      const Index places = first + Index(builder.ramp({DType::Int32, lanes}));
      const auto copy = [&](Value index, kernel::Staged<bool> mask) {
        const Value loaded = builder.load(source, index, lanes, mask.value());
        builder.store(test_case.output(dtype, 4 * lanes), first.value(), loaded);
        builder.store(test_case.output(dtype, count), index, loaded, mask.value());
      };
      copy(first.value(), places < count);
      copy(first.value(), (places < count) & ((places & 5) != 1));
      copy(first.value(), first == lanes);
      if (lanes < 64) copy((count - 1 - places).value(), places < count);
      expect_reference_bits(test_case);
    }
  }
}

TEST_P(OnEachMachine, LanesAreRearranged) {
  for (const DType dtype : {DType::Bool, DType::BFloat16, DType::Float64}) {
    KernelCase test_case;
    Builder& builder = test_case.builder;
    const MemoryId source = test_case.input(dtype, sample_bits(dtype, 32, 0));
    const auto load = [&](int first, int lanes) {
      return builder.load(source, test_case.index(first), lanes);
    };
    for (const Value result : {builder.concat({load(0, 1), load(3, 5), load(9, 2), load(20, 8)}),
                               builder.concat({load(4, 1), load(2, 1), load(7, 1)}),
                               builder.permute(builder.concat({load(0, 4), load(8, 4)}), {0, 4, 1, 5, 7}),
                               builder.splat(load(5, 1), 16), builder.extract(load(8, 8), 6)}) {
      builder.store(test_case.output(dtype, builder.type(result).lanes), test_case.index(0), result);
    }
    expect_reference_bits(test_case);
  }
}

TEST_P(OnEachMachine, LoopsBranchesAndVariables) {
  KernelCase test_case;
  Builder& builder = test_case.builder;
  const kernel::Staging staging(builder);
  test_case.groups = 30;
  test_case.parameters = {0xFD, 1};
  const Index bias(builder.cast(builder.parameter(DType::Int8), DType::Int32));
  const Value is_on = builder.parameter(DType::Bool);
  const Index group(builder.position(Position::Group));
  const MemoryId history = builder.declare({Space::Private, DType::Int32, 4});
  builder.store(history, Index(0).value(), builder.ramp({DType::Int32, 4}));

  // Counts the steps of the Collatz sequences that start below this group's position.
  const Value steps = builder.variable(builder.position(Position::GroupCount));
  builder.repeat(Index(1).value(), group.value(), Index(2).value(), [&](Value start) {
    const Value current = builder.variable(start);
    builder.begin_loop();
    const Index n(builder.read(current));
    builder.when(is_on, [&] { builder.break_if((n == 1).value()); });
    builder.begin_if(((n & 1) == 0).value());
    builder.write(current, (n >> 1).value());
    builder.begin_else();
    builder.write(current, (n * 3 + 1).value());
    builder.store(history, (n >> 1 & 3).value(), n.value());
    builder.end();
    builder.write(steps, (Index(builder.read(steps)) + bias).value());
    builder.end();
    builder.break_if((Index(start) > 20).value());
  });
  builder.store(test_case.output(DType::Int32, 30), group.value(), builder.read(steps));
  const MemoryId histories = test_case.output(DType::Int32, 120);
  builder.prefetch(histories, Index(1 << 20).value());
  builder.store(histories, (group * 4).value(), builder.load(history, Index(0).value(), 4), {},
                kernel::StoreHint::Streaming);
  expect_reference_bits(test_case);
}

TEST_P(OnEachMachine, PrivateArraysMayBeLargerThanAStack) {
  constexpr int kLarge = 4 << 20;
  KernelCase test_case;
  Builder& builder = test_case.builder;
  const kernel::Staging staging(builder);
  test_case.groups = 2;
  const Index group(builder.position(Position::Group));
  std::vector<std::pair<MemoryId, Value>> places;
  for (const int size : {4, kLarge, 4, 20'000}) {
    const MemoryId array = builder.declare({Space::Private, DType::Int32, size});
    for (const Index place : {group, size - 1 - group}) {
      builder.store(array, place.value(), (group + static_cast<int>(10 * places.size())).value());
      places.emplace_back(array, place.value());
    }
  }
  for (const auto& [array, place] : places)
    builder.store(test_case.output(DType::Int32, 2), group.value(), builder.load(array, place));
  expect_reference_bits(test_case);
}

TEST_P(OnEachMachine, Atomics) {
  KernelCase test_case;
  Builder& builder = test_case.builder;
  test_case.groups = 20;
  for (const DType dtype : {DType::Int32, DType::UInt32}) {
    const Value group = builder.position(Position::Group);
    const Value x = builder.load(test_case.input(dtype, sample_bits(dtype, 20, 0)), group);
    for (const Op op : {Op::Add, Op::Minimum, Op::Maximum, Op::And, Op::Or, Op::Xor}) {
      const Value old = builder.atomic(op, test_case.output(dtype, 1), test_case.index(0), x);
      builder.store(test_case.output(dtype, 20), group, old);
    }
  }
  expect_reference_bits(test_case);
}

TEST_P(OnEachMachine, ThreadsOfAGroupMeetAtBarriersAndWarpOperations) {
  constexpr int kThreads = 64;
  KernelCase test_case;
  Builder& builder = test_case.builder;
  const kernel::Staging staging(builder);
  builder.kernel().group_size = kThreads;
  test_case.groups = 3;
  const Index thread(builder.position(Position::Thread));
  const Index group(builder.position(Position::Group));
  const Index place = group * kThreads + thread;
  const auto keep = [&](Value value) {
    builder.store(test_case.output(builder.type(value).dtype, 3 * kThreads), place.value(), value);
  };
  const MemoryId ring = builder.declare({Space::Shared, DType::Int32, kThreads});
  const MemoryId seen = builder.declare({Space::Private, DType::Int32, 2});
  const Index start(
      builder.load(test_case.input(DType::Int32, sample_bits(DType::Int32, 3 * kThreads, 0)), place.value()));
  const kernel::Staged<bool> is_odd = (start & 1) == 1;
  const Value sum = builder.variable(start.value());
  builder.repeat(Index(0).value(), Index(9).value(), Index(1).value(), [&](Value round) {
    builder.store(ring, thread.value(), builder.read(sum));
    builder.barrier();
    const Index next(builder.load(ring, ((thread + Index(round) + 1) & (kThreads - 1)).value()));
    builder.store(seen, (Index(round) & 1).value(), next.value());
    builder.begin_if((group == 1).value());
    builder.barrier();
    builder.begin_else();
    builder.when(is_odd.value(), [&] { builder.write(sum, (next * 3 + start).value()); });
    builder.barrier();
    builder.end();
    builder.when((Index(round) > 1).value(), [&] { builder.break_if((Index(round) == group + 3).value()); });
  });
  builder.atomic(Op::Add, ring, (thread & 3).value(), builder.read(sum));
  builder.barrier();
  keep(builder.load(ring, thread.value()));
  keep(builder.load(seen, (thread & 1).value()));
  keep(builder.warp_ballot(is_odd.value(), 32));
  for (const DType dtype : {DType::Bool, DType::Int8, DType::BFloat16, DType::Float64}) {
    const Value x = builder.cast(start.value(), dtype);
    keep(builder.warp_shuffle(x, (start & 31).value()));
    keep(builder.extract(builder.warp_shuffle_xor(builder.splat(x, 2), 5), 1));
  }
  expect_reference_bits(test_case);
}

}  // namespace
}  // namespace samebits::test
