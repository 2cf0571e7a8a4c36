#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/target.h"
#include "device/backend.h"
#include "kernel/ir.h"
#include "support/values.h"

namespace samebits::test {

/// A kernel built by hand, with a launch and its right result.
struct Sample {
  kernel::Kernel kernel{};
  std::int64_t groups = 1;
  Bits parameters{};
  /// Each buffer's elements before and after the launch.
  std::vector<Bits> before{};
  std::vector<Bits> after{};
};

struct SampleMaker {
  std::string name;
  std::function<Sample(const Target&)> make;
  std::function<bool(const Target&)> fits = [](const Target&) { return true; };
};

/// Between them, these use every kind of instruction, and the primitive operations on every dtype.
const std::vector<SampleMaker>& sample_makers();

/// Fills the fault record with this launch's two int32 parameters.
kernel::Kernel faulting_kernel();
/// Adds 1 to each element of an int32 buffer, with groups of 128 threads.
kernel::Kernel increment_kernel();

std::shared_ptr<device::Executable> build(device::Backend& backend, const kernel::Kernel& kernel);
std::shared_ptr<device::Storage> upload(device::Backend& backend, const Bits& elements, DType dtype);
Bits download(device::Backend& backend, const device::Storage& storage, DType dtype);

}  // namespace samebits::test
