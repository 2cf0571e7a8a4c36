#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/op.h"
#include "device/backend.h"

/// Runs single operations on a device, many to a kernel, and compares them with the reference.
namespace samebits::probe {

struct Trial {
  Op op = Op::Add;
  DType operand = DType::Float32;
  DType result = operand;
  /// Runs the dot product a*b + c*d in place of `op`.
  bool is_dot_product = false;
  /// Runs a Dot with this `immediate` in place of `op`, from uint32 to int32.
  std::optional<int> packed_dot{};
};

enum class Verdict : std::uint8_t {
  Right,
  Flushes,  ///< wrong only where a subnormal is involved
  Wrong,
  Rejected,  ///< by the device's compiler
};

class TrialBatch {
 public:
  /// Makes as few kernels as the target's limit on buffers allows. Compiles nothing yet.
  TrialBatch(std::vector<Trial> trials, Target target, std::size_t rows);

  /// The text of the kernels.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<Source> sources() const;
  /// A verdict for each trial. A kernel that does not compile is split until the culprits are found.
  [[nodiscard]] std::vector<Verdict> run(device::Backend& backend) const;

 private:
  struct Part {
    std::vector<Trial> trials;
    Source source;
  };

  [[nodiscard]] Part part_of(std::span<const Trial> trials) const;
  void run(device::Backend& backend, const Part& part, std::vector<Verdict>& verdicts) const;

  Target target_;
  std::size_t rows_;
  std::vector<Part> parts_;
};

}  // namespace samebits::probe
