#include "conformance/suite.h"

#include <cstdlib>
#include <utility>

namespace samebits::test {
namespace {

bool is_thorough() { return std::getenv("SAMEBITS_TEST_THOROUGH") != nullptr; }

std::vector<Array> arrays_of(const Outputs& outputs) {
  std::vector<Array> arrays;
  for (const Output& output : outputs) arrays.push_back(output.value);
  return arrays;
}

std::vector<std::tuple<Device, DType>> devices_and_dtypes() {
  std::vector<std::tuple<Device, DType>> pairs;
  for (const Device& device : devices_under_test()) {
    for (const DType dtype : dtypes_of(device)) pairs.emplace_back(device, dtype);
  }
  return pairs;
}

}  // namespace

Subject::Subject(Device device, Body body, CompileOptions options)
    : device_(device),
      body_(std::move(body)),
      function_(
          [body = body_](std::span<const Operand> operands) {
            return Function::Results{arrays_of(body({operands}))};
          },
          std::move(options)) {}

Outputs Subject::expect(const Operands& operands, bool also_eagerly) const {
  Outputs outputs = body_({moved_to(reference_device(), operands)});
  const Operands arguments = moved_to(device_, operands);
  const auto compare = [&](const std::vector<Array>& actual, std::string_view way) {
    ASSERT_EQ(actual.size(), outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const testing::AssertionResult same = same_bits(actual[i], outputs[i].value);
      EXPECT_TRUE(same) << outputs[i].name << ", " << way << ": " << same.message();
    }
  };
  if (also_eagerly) compare(arrays_of(body_({arguments})), "eager");
  const std::vector<Array> compiled = function_({.arguments = arguments}).arrays;
  compare(compiled, "compiled");
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].value = compiled.at(i);
  return outputs;
}

Outputs Subject::expect_compiled(const Operands& operands) const { return expect(operands, false); }

Outputs Subject::expect_conforms(const Operands& operands) const {
  // On the reference device, the eager results are the expected ones.
  return expect(operands, device_ != reference_device() && (is_thorough() || !compiles_slowly(device_)));
}

int Subject::kernel_count(const Operands& operands) const {
  return function_.kernel_count({.arguments = moved_to(device_, operands)});
}

std::string Subject::explain(const Operands& operands) const {
  return function_.explain({.arguments = moved_to(device_, operands)});
}

Operands moved_to(Device device, const Operands& operands) {
  Operands moved;
  for (const Operand& operand : operands)
    moved.push_back(operand.is_array() ? operand.array().to(device) : operand);
  return moved;
}

bool is_simulated(const Device& device) {
  return is_test_driver(device) || device.description().find("llvmpipe") != std::string::npos;
}

bool is_sampled(const Device& device) { return is_simulated(device) && !is_thorough(); }

INSTANTIATE_TEST_SUITE_P(On, Conformance, testing::ValuesIn(devices_under_test()),
                         [](const auto& info) { return test_name(info.param); });

INSTANTIATE_TEST_SUITE_P(On, DTypeConformance, testing::ValuesIn(devices_and_dtypes()), [](const auto& info) {
  return cat(test_name(std::get<0>(info.param)), '_', std::get<1>(info.param));
});

}  // namespace samebits::test
