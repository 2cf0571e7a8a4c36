#include "samebits/random.h"

#include "conformance/suite.h"

namespace samebits::test {
namespace {

TEST_P(Conformance, RandomDrawsFromASymbolicSeed) {
  const auto body = [](Inputs in) {
    const Array key = random::fold_in(random::key(in.scalar(1), in[0].device()), 3);
    const Shape& shape = in[0].shape();
    return Outputs{{"bits", random::bits(key, shape)},
                   {"uniform", random::uniform(key, shape, DType::BFloat16, -1, 2)},
                   {"noisy", in[0] + random::normal(key, shape)}};
  };
  const Subject subject(device(), body, {.shapeless = true});
  subject.expect_conforms({values(DType::Float32, {3, 50}), 7});
  subject.expect_compiled({values(DType::Float32, {4, 70}), -(std::int64_t{1} << 40)});
  EXPECT_EQ(subject.stats().traces, 1);
}

TEST_P(Conformance, SamplingIsOneKernel) {
  const auto body = [](Inputs in) {
    return Outputs{{"tokens", astype(random::categorical(in[0], in[1] / 0.7), DType::Int32)}};
  };
  const Subject subject(device(), body);
  const Operands operands{random::split(random::key(1, reference_device()), 4),
                          values(DType::BFloat16, {4, 3000})};
  subject.expect_compiled(operands);
  if (device() != reference_device()) {
    EXPECT_EQ(subject.kernel_count(operands), 1) << subject.explain(operands);
  }
}

}  // namespace
}  // namespace samebits::test
