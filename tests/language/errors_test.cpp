// What a kernel's author and its caller are told when they make a mistake.

#include <gmock/gmock.h>

#include <optional>

#include "samebits/kernel.h"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using namespace lang;  // NOLINT(google-build-using-namespace)
using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Exception = KernelError>
void expect_rejected(const std::function<void(Out<float>)>& body, const std::string& message,
                     int group_size = 32) {
  EXPECT_THAT([&] { Kernel(body, {.group_size = group_size, .name = "mine"}); },
              ThrowsMessage<Exception>(HasSubstr(message)));
}

TEST(KernelBody, MistakesAreFoundWhenItIsRecorded) {
  expect_rejected([](Out<float> y) { y[exp(thread_index())] = 0; }, "mine: exp does not take int32");
  expect_rejected([](Out<float> y) { y[0] = y[1] & y[2]; }, "bitwise_and does not take float32");
  expect_rejected([](Out<float> y) { y[0] = y.load<4>(0)[4]; }, "has no lane 4");
  expect_rejected([](Out<float> y) { y[0] = Shared<float>(0)[0]; }, "must have 1 to");
  expect_rejected([](Out<float>) { break_if(true); }, "no loop to leave");
  expect_rejected([](Out<float>) { for_(0, 5, 0, [](Int) {}); }, "the step must be positive");
  expect_rejected([](Out<float> y) { y[0] = warp_sum(y[1]); }, "a multiple of 32, not 48", 48);
  expect_rejected([](Out<float> y) { y[0] = shuffle_xor(y[1], 32); }, "bits in [0, 32)");
  expect_rejected([](Out<float>) {}, "must be positive", 0);
  expect_rejected<ValueError>([](Out<float>) { static_cast<void>(Value<std::uint8_t>(256)); }, "256");
  EXPECT_THAT([] { Kernel([](In<float>) {}); },
              ThrowsMessage<KernelError>(HasSubstr("no Out or Zeroed parameter")));
}

TEST(KernelBody, ValuesStayInTheirRegionAndTheirKernel) {
  expect_rejected(
      [](Out<float> y) {
        Value<float> sum = 0;
        for_(0, 5, [&](Int i) { sum = sum + y[i]; });
        y[0] = sum;
      },
      "carry it out in a Var");

  std::optional<Int> kept;
  const Kernel first([&](Out<float>) { kept = thread_index(); });
  expect_rejected([&](Out<float> y) { y[*kept] = 0; }, "a value of another kernel");
  EXPECT_THAT([&] { static_cast<void>(*kept + 1); },
              ThrowsMessage<KernelError>(HasSubstr("only inside the body")));
}

TEST(KernelCall, ArgumentsAndTheLaunchAreChecked) {
  const Kernel kernel([](In<float> x, Out<float> y, Value<std::int8_t> i) { y[0] = x[cast<int>(i)]; },
                      {.group_size = 2, .name = "pick"});
  const Array x = vector_of({1, 2});
  const Launch launch{.outputs = {{}}};
  EXPECT_THAT([&] { kernel(launch, x); },
              ThrowsMessage<TypeError>(HasSubstr("pick takes 2 arguments, not 1")));
  EXPECT_THAT([&] { kernel(launch, vector_of({1}, DType::Int32), 0); },
              ThrowsMessage<TypeError>(HasSubstr("must be an array of float32, not an array of int32")));
  EXPECT_THAT([&] { kernel(launch, x, x); }, ThrowsMessage<TypeError>(HasSubstr("must be a number")));
  EXPECT_THAT([&] { kernel(launch, x, 0.5); }, ThrowsMessage<TypeError>(HasSubstr("is a real number")));
  EXPECT_THAT([&] { kernel(launch, x, 128); }, ThrowsMessage<ValueError>(HasSubstr("128")));
  EXPECT_THAT([&] { kernel({}, x, 0); }, ThrowsMessage<ValueError>(HasSubstr("has 1 outputs")));
  EXPECT_THAT([&] { kernel({.outputs = {{-1}}}, x, 0); }, ThrowsMessage<ShapeError>(HasSubstr("shape (-1")));
  EXPECT_THAT([&] { kernel({.outputs = {{1 << 16, 1 << 16}}}, x, 0); },
              ThrowsMessage<ValueError>(HasSubstr("int32")));
  EXPECT_THAT([&] { kernel({.outputs = {{}}, .groups = 1 << 30}, x, 0); },
              ThrowsMessage<ValueError>(HasSubstr("groups")));
  EXPECT_EQ(kernel(launch, x, 1)[0].item().value(), 2);
}

TEST(KernelCall, TheReferenceDeviceFindsADivergentBarrierAndAnyBadIndex) {
  const Launch launch{.outputs = {{1}}, .device = reference_device()};
  const Kernel divergent([](Out<float>) { if_(thread_index() < 3, [] { barrier(); }); });
  EXPECT_THAT([&] { divergent(launch); },
              ThrowsMessage<KernelError>(HasSubstr("threads 0 and 3 of group 0")));
  const Kernel unchecked([](Out<float> y) { y[thread_index()] = 0; });
  EXPECT_THAT([&] { unchecked(launch); }, ThrowsMessage<IndexError>(HasSubstr("index 1")));
}

TEST(KernelSource, NamesWhatATargetLacks) {
  const Kernel wide([](Out<double> y) { y[0] = 1; }, {.name = "a name of the user's"});
  EXPECT_THAT([&] { return wide.source("metal"); },
              ThrowsMessage<TypeError>(HasSubstr("Metal has no float64")));
  for (const char* target : {"llvm", "cuda", "hip"}) {
    EXPECT_THAT(wide.source(target),
                testing::AllOf(HasSubstr("samebits_kernel"), testing::Not(HasSubstr("user's"))));
  }
  const Kernel crowded([](Out<float> y) { y[0] = 1; }, {.group_size = 512});
  EXPECT_THAT([&] { return crowded.source("wgsl"); },
              ThrowsMessage<KernelError>(HasSubstr("512 threads in a group, and WebGPU allows 256")));
  const Kernel greedy([](Out<float> y) { y[0] = Shared<float>(10'000)[0]; });
  EXPECT_THAT([&] { return greedy.source("metal"); },
              ThrowsMessage<KernelError>(HasSubstr("40000 bytes of shared memory")));
}

}  // namespace
}  // namespace samebits::test
