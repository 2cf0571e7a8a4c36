// Schedules change with the size and the layout of a reduction; its bits must not.

#include "conformance/suite.h"

namespace samebits::test {
namespace {

using enum DType;

std::vector<int> awkward_lengths(Device device) {
  if (is_sampled(device)) return {1, 33, 1023, 1025, 4096, 16385, 150'001};
  return {1,    2,    31,    32,    33,    1023,    1024,    1025,   4095,
          4096, 4097, 16383, 16384, 16385, 149'999, 150'528, 151'936};
}

/// A chain of reductions, each fed by the one before, and the values that follow them.
Body chain_along(int axis) {
  return [axis](Inputs in) {
    const Array x = astype(in[0], Float32);
    const Array centred = x - max(x, axis, true);
    const Array total = sum(centred * centred, axis, true);
    return Outputs{
        {"sum", sum(x, axis)}, {"sum of squares", total}, {"scaled", astype(centred / total, in[0].dtype())}};
  };
}

TEST_P(Conformance, RowsOfFixedLength) {
  const Subject subject(device(), chain_along(-1));
  for (const int length : awkward_lengths(device())) {
    SCOPED_TRACE(length);
    subject.expect_conforms({values(length % 2 == 0 ? BFloat16 : Float32, {3, length})});
  }
}

TEST_P(Conformance, RowsOfAnyLength) {
  const Subject subject(device(), chain_along(-1), {.shapeless = true});
  for (const int length : awkward_lengths(device())) {
    SCOPED_TRACE(length);
    subject.expect_compiled({values(Float32, {2, length})});
  }
}

TEST_P(Conformance, MatrixProducts) {
  const Subject subject(device(), [](Inputs in) {
    const Array gate = matmul(in[0], matrix_transpose(in[1]));
    return Outputs{{"gated", gate * matmul(in[0], matrix_transpose(in[2]))}, {"gate", gate}};
  });
  const std::vector<int> lengths = is_sampled(device())
                                       ? std::vector{576, 1536}
                                       : std::vector{8, 24, 64, 72, 576, 1000, 1024, 1032, 1536, 5200};
  for (const int length : lengths) {
    SCOPED_TRACE(length);
    const DType dtype = length % 3 == 0 ? Float32 : BFloat16;
    const int rows = length % 16 == 0 ? 2 : 9;  // fewer than the matrices have, or more
    subject.expect_compiled(
        {values(dtype, {rows, length}), values(dtype, {5, length}, 1), values(dtype, {5, length}, 2)});
  }
}

TEST_P(Conformance, Columns) {
  const auto body = [](Inputs in) { return Outputs{{"sum", sum(in[0], 0)}, {"min", min(in[0], 0)}}; };
  const Subject fixed(device(), body);
  const Subject shapeless(device(), body, {.shapeless = true});
  for (const int length : awkward_lengths(device())) {
    SCOPED_TRACE(length);
    const Array x = values(Float32, {length, length > 20'000 ? 3 : 40});
    shapeless.expect_compiled({x});
    if (!is_sampled(device())) fixed.expect_conforms({x});
  }
  Subject(device(), chain_along(0)).expect_conforms({values(BFloat16, {1100, 33})});
}

TEST_P(Conformance, SeveralAxesCountAsOne) {
  const auto body = [](Inputs in) {
    return Outputs{{"all", sum(in[0])},
                   {"outer and inner", sum(in[0], {0, 2})},
                   {"middle", sum(in[0], 1)},
                   {"outer two", sum(in[0], {1, 0}, true)}};
  };
  Subject(device(), body).expect_conforms({values(Float32, {37, 5, 61})});
}

TEST_P(Conformance, RunningSums) {
  const Subject subject(device(), [](Inputs in) { return Outputs{{"sums", cumulative_sum(in[0], -1)}}; },
                        {.shapeless = true});
  for (const int length : awkward_lengths(device())) {
    SCOPED_TRACE(length);
    subject.expect_conforms({values(Float32, {2, length})});
  }
  subject.expect_conforms({matrix_transpose(values(BFloat16, {1100, 9}))});
}

TEST_P(Conformance, RunningSumsAlongEarlierAxes) {
  const auto body = [](Inputs in) {
    return Outputs{{"first", cumulative_sum(in[0], 0)}, {"middle", cumulative_sum(in[0], 1)}};
  };
  const Subject subject(device(), body, {.shapeless = true});
  for (const Shape& shape : {Shape{2, 2100, 9}, Shape{33, 3, 1045}, Shape{2, 40, 3}})
    subject.expect_conforms({values(Float32, shape)});
  for (const DType dtype : {BFloat16, Int32})
    Subject(device(), body).expect_conforms({values(dtype, {2, 1056, 17})});
  subject.expect_conforms({full({2, 70, 9}, -0.0, Float32, test::reference_device())});
}

TEST_P(Conformance, ARowHasTheSameBitsInAnyBatchAndLayout) {
  const auto body = [](Inputs in) {
    return Outputs{{"softmax", softmax(in[0])}, {"variance", var(in[0], -1, true)}};
  };
  const Subject subject(device(), body, {.shapeless = is_sampled(device())});
  for (const int length : is_sampled(device()) ? std::vector{1100} : std::vector{7, 1100, 20'000}) {
    const Array row = random_array(Float32, {1, length}, Mix::Ordinary, 1);
    const Outputs alone = subject.expect_compiled({row});
    const auto expect_in_last_row = [&](const Array& batch, std::string_view layout) {
      const Outputs outputs = subject.expect_compiled({batch});
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_TRUE(same_bits(slice(outputs[i].value.to(reference_device()), {Slice{-1}}), alone[i].value))
            << layout << ", length " << length;
      }
    };
    const auto batch_of = [&](int rows) {
      return concat({random_array(Float32, {rows - 1, length}, Mix::Ordinary, 2), row});
    };
    // Laid out on the device from row-major memory, since moving an array may make it contiguous.
    const auto stored = [](const Array& array) {
      return from_bits(bits_of(array), Float32, array.shape(), device());
    };

    expect_in_last_row(batch_of(length > 10'000 ? 40 : 300), "large batch");
    expect_in_last_row(matrix_transpose(stored(matrix_transpose(batch_of(5)))), "column-major");
    expect_in_last_row(flip(stored(flip(batch_of(5)))), "reversed");
    expect_in_last_row(slice(stored(pad(batch_of(5), {{0, 0}, {1, 2}})), {ellipsis, Slice{1, -2}}),
                       "misaligned");
    expect_in_last_row(broadcast_to(stored(row), {4, length}), "broadcast");
  }
}

TEST_P(Conformance, EmptyAndZeroDimensionalReductions) {
  const auto body = [](Inputs in) {
    return Outputs{{"empty sum", sum(in[0], 1)},
                   {"empty product", prod(in[0], 1)},
                   {"empty mean", mean(in[0], 1)},
                   {"empty all", all(in[0], 1)},
                   {"no rows", max(in[0], 0)},
                   {"empty softmax", softmax(in[0])},
                   {"empty running sum", cumulative_sum(in[0], 0)},
                   {"0-d sum", sum(in[1])},
                   {"0-d variance", var(in[1])}};
  };
  Subject(device(), body).expect_conforms({values(Float32, {3, 0}), values(Float32, {})});
}

}  // namespace
}  // namespace samebits::test
