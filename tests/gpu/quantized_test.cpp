// The candidates of the GPUs' quantised products.

#include <gtest/gtest.h>

#include "core/quantization.h"
#include "support/devices.h"
#include "support/quantized_candidates.h"

namespace samebits::test {
namespace {

TEST(PortableQuantizedProduct, CandidatesGiveTheReferenceBits) {
  int seed = 0;
  for (const Device& device : devices_under_test()) {
    if (device.name() == "reference" || device.name() == "cpu") continue;
    for (const char* format : {"Q8_0", "Q5_K", "Q6_K", "MXFP4", "affine8_64"})
      expect_quantized_candidate(device, "gpu_quantized", format, seed++);
  }
}

TEST(QuantizedProductOnMatrixUnits, CandidatesGiveTheReferenceBits) {
  int seed = 0;
  for (const Device& device : devices_under_test()) {
    if (!device.name().starts_with("cuda")) continue;
    for (const quantization::Format& format : quantization::kFormats) {
      seed += seed % 3 == 1 ? 2 : 1;  // these seeds have no experts
      expect_quantized_candidate(device, "gpu_quantized_matrix", format.name, seed);
    }
  }
}

}  // namespace
}  // namespace samebits::test
