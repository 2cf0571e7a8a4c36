#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "device/webgpu/connection.h"

namespace samebits::device::wgpu {

/// Throws KernelError with the compiler's log.
Owned<ShaderModule> parse_shader(const Connection& connection, std::string_view text);

/// A shader that is compiled for the device, and the layout of its bindings.
struct Pipeline {
  /// `is_writable` tells how the text declares each buffer.
  Pipeline(const Connection& connection, std::string_view text, const std::vector<bool>& is_writable);

  /// Unlike an address, it is never used again.
  std::uint64_t id;
  Owned<BindGroupLayout> layout;
  Owned<ComputePipeline> handle;
};

}  // namespace samebits::device::wgpu
