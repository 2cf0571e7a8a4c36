// The candidates of the CPU's quantised product, on each instruction set.

#include "core/quantization.h"
#include "cpu/machines.h"
#include "registry/devices.h"
#include "support/quantized_candidates.h"

namespace samebits::test {
namespace {

class QuantizedOnEachMachine : public OnEachMachine {};

TEST_P(QuantizedOnEachMachine, CandidatesGiveTheReferenceBits) {
  const Device device = registry::register_device("quantized-" + GetParam(), open_machine(GetParam()));
  int seed = 0;
  if (GetParam() == "host") {
    for (const quantization::Format& format : quantization::kFormats)
      expect_quantized_candidate(device, "cpu_quantized", format.name, seed++);
  }
  // Signed, small and large unsigned codes each meet the dot instruction in their own way.
  for (const char* format : {"Q8_0", "Q6_K", "affine8_64"})
    expect_quantized_candidate(device, "cpu_quantized", format, seed++);
}

INSTANTIATE_TEST_SUITE_P(, QuantizedOnEachMachine,
                         testing::Values("host", "avx2", "sse2", "aarch64", "aarch64_dotprod"),
                         [](const auto& machine) { return machine.param; });

}  // namespace
}  // namespace samebits::test
