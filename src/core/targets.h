#pragma once

#include <string_view>

#include "core/target.h"

/// What each kind of device is expected to do, before any probe. An empty architecture picks a common one.
namespace samebits {

Target llvm_target(std::string_view triple = {});
Target cuda_target(std::string_view architecture = {});
Target hip_target(std::string_view architecture = {});
Target metal_target();
Target wgsl_target();

/// "llvm" or "cpu", "cuda", "hip", "metal", "wgsl" or "webgpu", with an optional ":architecture".
Target target_named(std::string_view name);

/// 90 for "sm_90" or "sm_90a".
int compute_capability(std::string_view architecture);

}  // namespace samebits
