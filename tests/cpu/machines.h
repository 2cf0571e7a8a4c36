#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "device/backend.h"
#include "kernel/builder.h"

namespace samebits::test {

using Bytes = std::vector<std::byte>;

/// A kernel, and the contents of its buffers before it runs.
struct KernelCase {
  kernel::Builder builder;
  std::vector<Bytes> buffers;
  std::vector<std::uint64_t> parameters;
  std::int64_t groups = 1;

  kernel::MemoryId input(DType dtype, const std::vector<std::uint64_t>& elements);
  /// Filled with a pattern, so that an element which is written by mistake shows.
  kernel::MemoryId output(DType dtype, std::size_t count);
  kernel::Value index(std::int64_t value) { return builder.integer({DType::Int32}, value); }
};

/// Edge cases of the type, then random bits.
std::vector<std::uint64_t> sample_bits(DType dtype, std::size_t count, unsigned seed);

/// The parameter names a machine: "host", a level of SAMEBITS_CPU_FEATURES, or, under emulation, "aarch64" or
/// "aarch64_dotprod".
class OnEachMachine : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  /// Runs the case here and in the reference interpreter, and compares every buffer. NaNs compare by class.
  void expect_reference_bits(KernelCase& test_case);

 private:
  device::Backend* backend_ = nullptr;
};

/// Throws DeviceError, with the reason, if this computer cannot be that machine.
std::unique_ptr<device::Backend> open_machine(const std::string& name);
/// As `open_machine`, once for each name.
device::Backend& machine_named(const std::string& name);

}  // namespace samebits::test
