#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "core/dtypes.h"
#include "core/text.h"
#include "samebits/function.h"
#include "samebits/ops.h"
#include "support/arrays.h"

/// One suite for every backend: whatever runs on a device must give the bits of the reference interpreter.
///
/// Compiling takes most of the time, so a test puts many results into one function, where they share kernels.
namespace samebits::test {

struct Output {
  std::string name;
  Array value;
};
using Outputs = std::vector<Output>;
using Operands = std::vector<Operand>;

/// A function's arguments.
struct Inputs {
  std::span<const Operand> operands;

  const Array& operator[](int index) const { return operands[index].array(); }
  [[nodiscard]] const Scalar& scalar(int index) const { return operands[index].scalar(); }
};

using Body = std::function<Outputs(Inputs)>;

/// A body with its compiled form, on one device.
class Subject {
 public:
  Subject(Device device, Body body, CompileOptions options = {});

  // Each moves the operands to the device, expects what the reference gives, and returns the device's
  // results.
  Outputs expect_compiled(const Operands& operands) const;
  /// Compiled, and also eagerly unless the device is slow to compile the kernel for each operation.
  Outputs expect_conforms(const Operands& operands) const;

  [[nodiscard]] int kernel_count(const Operands& operands) const;
  [[nodiscard]] std::string explain(const Operands& operands) const;
  [[nodiscard]] Stats stats() const { return function_.stats(); }

 private:
  Outputs expect(const Operands& operands, bool also_eagerly) const;

  Device device_;
  Body body_;
  Function function_;
};

Operands moved_to(Device device, const Operands& operands);

/// Whether the device is a GPU simulated on the host.
bool is_simulated(const Device& device);
/// Whether tests run only a sample there, to stay quick. SAMEBITS_TEST_THOROUGH=1 makes them run everything.
bool is_sampled(const Device& device);

class Conformance : public testing::TestWithParam<Device> {
 protected:
  static Device device() { return GetParam(); }
  static Array values(DType dtype, const Shape& shape, std::uint64_t seed = 0) {
    return random_array(dtype, shape, Mix::Ordinary, seed, device());
  }
};

/// For each dtype that the device has.
class DTypeConformance : public testing::TestWithParam<std::tuple<Device, DType>> {
 protected:
  static Device device() { return std::get<0>(GetParam()); }
  static DType dtype() { return std::get<1>(GetParam()); }
};

}  // namespace samebits::test
