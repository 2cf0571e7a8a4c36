#include <gtest/gtest.h>

#include "c_api_checks.h"
#include "support/devices.h"

void report_failure(const char* file, int line, const char* message) {
  ADD_FAILURE_AT(file, line) << message;
}

namespace samebits {
namespace {

void check_on(const std::vector<Device>& devices, void (*check)(const char* device)) {
  for (const Device& device : devices) {
    SCOPED_TRACE(device.name());
    check(device.name().c_str());
    release_kept();
  }
}

TEST(CApi, AppliesOperationsByName) { check_on(test::devices_under_test(), check_eager_operations); }
TEST(CApi, CompilesAShapelessFunction) { check_on(test::devices_under_test(), check_shapeless_function); }
TEST(CApi, PreparesAFunction) { check_on({Device(), "reference"}, check_prepared_function); }
TEST(CApi, RunsOnTheCallersMemory) { check_on({Device(), "reference"}, check_callers_memory); }
TEST(CApi, ATableGoesWhereTheFunctionRuns) {
  check_on({Device(), "reference"}, check_table_without_a_device);
}
TEST(CApi, TakesStructsFromALaterHeader) { check_on({"reference"}, check_structs_that_grew); }
TEST(CApi, TakesQuantizedWeights) { check_on({Device(), "reference"}, check_quantized_weights); }
TEST(CApi, SamplesByRowAndHasNeuralBlocks) { check_on({"reference"}, check_language_model_operations); }
TEST(CApi, HasTheTransforms) { check_on({Device()}, check_transforms); }
TEST(CApi, ReportsErrorsAndGoesOn) { check_on(test::devices_under_test(), check_errors); }

}  // namespace
}  // namespace samebits
