// The candidates of the quantised product that every GPU can run.

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace samebits::test
