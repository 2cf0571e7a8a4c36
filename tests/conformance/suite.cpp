#include "conformance/suite.h"

#include <utility>

namespace samebits::test {
namespace {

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

Outputs Subject::expect(const Operands& operands, bool is_compiled) const {
  Outputs outputs = body_({moved_to(reference_device(), operands)});
  const Operands arguments = moved_to(device_, operands);
  const std::vector<Array> actual =
      is_compiled ? function_({.arguments = arguments}).arrays : arrays_of(body_({arguments}));
  EXPECT_EQ(actual.size(), outputs.size());
  bool is_declared = false;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const testing::AssertionResult same = same_bits(actual.at(i), outputs[i].value);
    if (!same && !is_declared && flushes_subnormals(device_)) {
      is_declared = differs_only_as_declared(function_, moved_to(device_, operands));
    }
    EXPECT_TRUE(is_declared ? testing::AssertionSuccess() : same)
        << outputs[i].name << (is_compiled ? ", compiled" : ", eager");
    outputs[i].value = actual.at(i);
  }
  return outputs;
}

Outputs Subject::expect_compiled(const Operands& operands) const { return expect(operands, true); }
Outputs Subject::expect_eager(const Operands& operands) const { return expect(operands, false); }

Outputs Subject::expect_conforms(const Operands& operands) const {
  if (!compiles_slowly(device_) && device_ != reference_device()) expect_eager(operands);
  return expect_compiled(operands);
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

bool is_sampled(const Device& device) {
  return is_test_driver(device) || device.description().find("llvmpipe") != std::string::npos;
}

INSTANTIATE_TEST_SUITE_P(On, Conformance, testing::ValuesIn(devices_under_test()),
                         [](const auto& info) { return test_name(info.param); });

INSTANTIATE_TEST_SUITE_P(On, DTypeConformance, testing::ValuesIn(devices_and_dtypes()), [](const auto& info) {
  return cat(test_name(std::get<0>(info.param)), '_', std::get<1>(info.param));
});

}  // namespace samebits::test
