#pragma once

#include <string>
#include <string_view>

#include "core/target.h"

namespace samebits::device::cpu {

/// The CPU that code is generated for, in LLVM's terms.
struct Processor {
  std::string triple;
  std::string name;
  /// Such as "+avx2,-avx512f".
  std::string features;

  [[nodiscard]] bool has(std::string_view feature) const;
  [[nodiscard]] Target target() const;
};

/// This machine's CPU. A `level` of "sse2", "sse4.2" or "avx2" keeps an x86 to those instructions; if the CPU
/// lacks them, that is a DeviceError.
Processor host_processor(std::string_view level = {});

}  // namespace samebits::device::cpu
