#include "conformance/suite.h"

namespace samebits::test {
namespace {

using enum DType;

Outputs views_of_one_shape(Inputs in) {
  const Array& x = in[0];  // (6, 20)
  const Array& indices = in[1];
  return {
      {"transpose", reshape(matrix_transpose(x), {6, 20})},
      {"flip", flip(x)},
      {"roll", roll(x, 3, 1)},
      {"concat of strided slices",
       concat({slice(x, {Slice{}, Slice{1, {}, 2}}), slice(x, {Slice{}, Slice{-2, {}, -2}})}, 1)},
      {"broadcast of a row", broadcast_to(slice(x, {2}), {6, 20})},
      {"pad", pad(slice(x, {Slice{1}, Slice{3}}), {{1, 0}, {2, 1}}, true)},
      {"take", take(x, indices, 0)},
      {"update", slice_update(x, {Slice{1, 4}, Slice{{}, {}, 3}}, slice(x, {0, Slice{0, 7}}))},
  };
}

TEST_P(Conformance, ViewsOfEachWidth) {
  const Array indices = vector_of({5, -1, 0, 2, -6, 2}, Int32);
  for (const DType dtype : dtypes_of(device())) {
    if (is_sampled(device()) && dtype != Bool && dtype != BFloat16 && dtype != Float32 && dtype != Int64)
      continue;
    SCOPED_TRACE(name(dtype));
    Subject(device(), views_of_one_shape).expect_conforms({values(dtype, {6, 20}), indices});
  }
}

TEST_P(Conformance, CreatedArrays) {
  const auto body = [](Inputs in) {
    const Dim& n = in[0].shape(0);
    const Device here = in[0].device();
    return Outputs{{"arange", arange(5, 5 - 3 * n, -3, Int32, here)},
                   {"linspace", linspace(-1, in.scalar(1), n, Float32, here)},
                   {"full", full({n}, in.scalar(1), BFloat16, here)},
                   {"eye", tril(eye(n, n, -1, Float16, here) + 1)}};
  };
  const Subject subject(device(), body, {.shapeless = true});
  subject.expect_conforms({values(Float32, {7}), 0.3});
  subject.expect_conforms({values(Float32, {70}), 11.0});
  EXPECT_EQ(subject.stats().traces, 1);
}

TEST_P(Conformance, StridedArguments) {
  const Subject subject(device(), [](Inputs in) { return Outputs{{"sum", in[0] + in[1]}}; });
  for (const DType dtype :
       is_sampled(device()) ? std::vector{BFloat16} : std::vector{UInt8, BFloat16, Float32}) {
    const Array memory = values(dtype, {140, 140});
    const Array plain = values(dtype, {67, 67}, 1);
    const Slice window{1, 68};
    subject.expect_conforms({plain, slice(memory, {window, window})});
    subject.expect_conforms({plain, matrix_transpose(slice(memory, {window, window}))});
    subject.expect_conforms(
        {slice(memory, {Slice{133, {}, -2}, Slice{66, {}, -1}}), slice(memory, {window, Slice{5, 6}})});
  }
}

TEST_P(Conformance, AnIndexOutOfRangeIsAnErrorAndNothingWorse) {
  const Array table = values(Float32, {10});
  const auto look_up = [&](double index, DType dtype) {
    const Array result = take(table, vector_of({1, index}, dtype).to(device()));
    device().synchronize();
    return result;
  };
  for (const double index : {10.0, -11.0, 2e9, -2e9})
    EXPECT_THROW(look_up(index, Int32), IndexError) << index;
  EXPECT_THROW(look_up(0x1p32 - 1, UInt32), IndexError);
  if (has_dtype(device(), Int64)) {
    for (const double index : {0x1p32, -0x1p32, 0x1p63, -0x1p63})
      EXPECT_THROW(look_up(index, Int64), IndexError) << index;
  }
  EXPECT_TRUE(same_bits(look_up(-10, Int32), slice(table.to(reference_device()), {Slice{1, {}, -1}})));
}

TEST_P(Conformance, ADonatedCacheIsUpdatedAtEachPosition) {
  const auto append = [](std::span<const Operand> in) {
    const Dim position = in[2].scalar().to_dim();
    return Function::Results{
        {slice_update(in[0].array(), {Slice{}, Slice{position, position + 1}}, in[1].array() * 2)}};
  };
  const Function step(append, {.donate = {0}});
  Array cache = values(BFloat16, {2, 6, 9});
  Array expected = random_array(BFloat16, {2, 6, 9}, Mix::Ordinary, 0);
  for (int position = 0; position < 6; ++position) {
    const Array token = values(BFloat16, {2, 1, 9}, position + 1);
    expected = append(Operands{expected, token.to(reference_device()), position}).arrays[0];
    cache = step({.arguments = Operands{cache, token, position}}).arrays[0];
    EXPECT_TRUE(same_bits(cache, expected)) << position;
  }
  EXPECT_EQ(step.stats().traces, 1);
}

}  // namespace
}  // namespace samebits::test
