#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/dtypes.h"
#include "device/backend.h"
#include "host/scalar.h"
#include "module/module.h"

// From a module's launch to a device's, for the values of one call.
namespace samebits::executor {

inline std::uint64_t value_of(const Module::Parameter& parameter, symbolic::Bindings bindings) {
  return parameter.is_index ? parameter.number.integer()->evaluate(bindings) & bit_mask(parameter.dtype)
                            : host::bits_of(parameter.number, bindings, parameter.dtype);
}

inline std::int64_t bytes_of(const Module::Slot& slot, symbolic::Bindings bindings) {
  std::int64_t bytes = 0;
  for (const symbolic::Expr& size : slot.sizes) bytes = std::max(bytes, size.evaluate(bindings));
  return bytes;
}

/// `elements` is the value of `launch.elements`.
inline device::Launch device_launch(const Module::Launch& launch, std::int64_t elements,
                                    symbolic::Bindings bindings, std::span<device::Storage* const> buffers,
                                    std::span<const std::uint64_t> parameters) {
  return {buffers, parameters, launch.groups.evaluate(bindings), launch.scratch_elements.evaluate(bindings),
          std::min<std::int64_t>(elements, INT32_MAX) * launch.work_per_element};
}

}  // namespace samebits::executor
