// Whole compiled functions, with the schedules that other CPUs get.

#include "cpu/machines.h"
#include "registry/devices.h"
#include "samebits/samebits.hpp"
#include "support/arrays.h"

namespace samebits::test {
namespace {

using Arrays = std::vector<Array>;

Arrays workloads(const Array& x, const Array& y) {
  const Array narrow = astype(x, DType::BFloat16);
  const Array p = softmax(x, -1);
  const Array scale = max(abs(x), -1, true) / 448;
  return {narrow * (1 / (1 + exp(-narrow))),
          where(p >= max(p, -1, true) * 0.3, x, -1),
          astype(x / scale, DType::Float8E4M3FN),
          astype(sin(x), DType::Float16) + astype(permute_dims(y, {1, 0}), DType::Float16),
          sum(y, -1),
          sum(x, 0),
          argmax(x, -1)};
}

TEST_P(OnEachMachine, CompiledFunctionsGiveTheReferenceBits) {
  const Device device = registry::register_device("cpu-" + GetParam(), open_machine(GetParam()));
  EXPECT_EQ(device.deviations(), std::vector<std::string>{});
  const Array x = random_array(DType::Float32, {19, 1100}, Mix::Ordinary, 1);
  const Array y = random_array(DType::Float32, {1100, 19}, Mix::FewSpecial, 2);
  const Arrays expected = workloads(x, y);
  const Arrays actual = compile(workloads)(x.to(device), y.to(device));
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(same_bits(actual[i], expected[i])) << "result " << i;
}

}  // namespace
}  // namespace samebits::test
