#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "samebits/device.h"
#include "samebits/error.h"
#include "samebits/export.h"
#include "samebits/function.h"

namespace samebits {

/// An element on which the ways of running an operation disagree. Values are given as zero-extended bits.
struct Difference {
  struct Input {
    DType dtype = DType::Float32;
    std::uint64_t bits = 0;
  };

  /// Such as "add", "astype" or "sum".
  std::string operation{};
  DType dtype = DType::Float32;
  /// The element's position in the operation's result.
  std::vector<std::int64_t> index{};
  /// What an elementwise operation was given there.
  std::vector<Input> inputs{};
  std::uint64_t reference = 0;
  std::uint64_t eager = 0;
  std::uint64_t compiled = 0;
  /// The one of `Device::deviations` that accounts for the difference; empty if none does.
  std::string deviation{};
};

struct AuditReport {
  /// Whether every difference is one that the device declares.
  bool ok = true;
  std::string device{};
  std::int64_t operations = 0;
  /// The first difference that the device does not declare, or else the first that it does.
  std::optional<Difference> difference{};
};

/// With SAMEBITS_AUDIT=1 every compiled call is audited, and throws this if the report is not `ok`.
struct SAMEBITS_API AuditError : Error {
  using Error::Error;
};

/// Runs the call compiled, one operation at a time, and on the reference interpreter, and compares their
/// bits. No argument is overwritten, donated or not, and `call.outputs` is ignored.
SAMEBITS_API AuditReport audit(const Function& function, const Function::Call& call);

/// The same for the result of `compile`, as in `audit(f, x, 0.5)`.
template <class Compiled, class... Arguments>
  requires requires(const Compiled& compiled) { compiled.function(); }
AuditReport audit(const Compiled& compiled, const Arguments&... arguments) {
  return compiled.with_call([&](const Function::Call& call) { return audit(compiled.function(), call); },
                            arguments...);
}

/// One operation on one dtype, run on special and seeded values.
struct AuditCheck {
  std::string operation{};
  DType dtype = DType::Float32;
  std::int64_t elements = 0;
  /// The elements that differ, by whether a deviation of the device accounts for them.
  std::int64_t declared = 0;
  std::int64_t undeclared = 0;
  /// As in AuditReport.
  std::optional<Difference> difference{};
};

struct DeviceAuditOptions {
  /// Empty means every dtype that the device has.
  std::vector<DType> dtypes{};
  std::uint64_t seed = 0;
  /// Called before the first step and after each one.
  std::function<void(int done, int total)> progress{};
};

/// Compares the device with the reference interpreter on every operation.
SAMEBITS_API std::vector<AuditCheck> audit_device(Device device, const DeviceAuditOptions& options = {});

SAMEBITS_API std::string to_string(const Difference& difference);
SAMEBITS_API std::string to_string(const AuditReport& report);

}  // namespace samebits
