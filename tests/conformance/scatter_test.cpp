// Scatters. operations_test.cpp holds each to its recorded hash.

#include "conformance/suite.h"

namespace samebits::test {
namespace {

using enum DType;

Array random_indices(int count, int extent, std::uint64_t seed) {
  Random random(seed);
  std::vector<double> indices(count);
  for (double& index : indices) index = random.between(-extent, extent - 1);
  return vector_of(indices, Int32);
}

TEST_P(Conformance, ADonatedPoolTakesItsRowsInOneKernel) {
  const auto write = [](std::span<const Operand> in) {
    return Function::Results{
        {scatter(in[0].array(), {in[1].array(), Slice{}, in[2].array()}, in[3].array() * 2)}};
  };
  const Function step(write, {.shapeless = true, .donate = {0}});
  Array expected = random_array(BFloat16, {5, 2, 4, 16}, Mix::Ordinary, 0);
  Array pool = expected.to(device()).copy();
  for (const int count : {3, 1, 0, 150}) {
    const Operands given{expected, random_indices(count, 5, 1), random_indices(count, 4, 2),
                         random_array(BFloat16, {count, 2, 16}, Mix::Ordinary, count)};
    expected = write(given).arrays[0];
    Operands arguments = moved_to(device(), given);
    arguments[0] = pool;
    EXPECT_EQ(step.kernel_count({.arguments = arguments}), 1);
    pool = step({.arguments = arguments}).arrays[0];
    EXPECT_TRUE(same_bits(pool, expected)) << count;
  }
}

TEST_P(Conformance, AScatterReadsItsDonatedBaseAsItWas) {
  const auto shift = [](Inputs in) {
    const Array moved = scatter(in[0], {in[1], in[2]}, slice(in[0], {in[2], in[1]}));
    return Outputs{{"moved", moved}, {"read afterwards", take(moved, in[1], 0)}};
  };
  Subject(device(), shift, {.donate = {0}})
      .expect_compiled(
          {random_array(Int32, {6, 6, 3}, Mix::Wild, 0), random_indices(30, 6, 1), random_indices(30, 6, 2)});
}

TEST_P(Conformance, AScatterOutOfRangeIsAnErrorAndWritesNowhere) {
  const Function add(
      [](std::span<const Operand> in) {
        return Function::Results{{scatter_add(in[0].array(), {in[1].array(), in[2].array()}, 1)}};
      },
      {.donate = {0}});
  for (const double bad : {3.0, -4.0, 2e9, -0x1p31}) {
    // The pool's neighbours in memory would show a stray write.
    const Array memory = vector_of(std::vector<double>(12), Int32).to(device()).copy();
    const Array pool = reshape(slice(memory, {Slice{3, 9}}), {2, 3});
    const Operands arguments =
        moved_to(device(), {pool, vector_of({0, 1, 1}, Int32), vector_of({bad, 2, bad}, Int32)});
    const auto call = [&] {
      add({.arguments = arguments});
      device().synchronize();
    };
    EXPECT_THROW(call(), IndexError) << bad;
    const double good = device() == reference_device() ? 0 : 1;  // the interpreter never writes in place
    EXPECT_TRUE(same_bits(memory, vector_of({0, 0, 0, 0, 0, 0, 0, 0, good, 0, 0, 0}, Int32))) << bad;
  }
}

TEST_P(Conformance, AScatterOfThousandsOfRowsKeepsTheLastOfEach) {
  const Subject subject(device(),
                        [](Inputs in) { return Outputs{{"scatter", scatter(in[0], {in[1]}, in[2])}}; });
  subject.expect_compiled(
      {values(Int8, {3000, 3}), random_indices(5000, 3000, 1), values(Int8, {5000, 3}, 1)});
}

}  // namespace
}  // namespace samebits::test
