#include "device/webgpu/pipeline.h"

#include <atomic>

#include "core/float_mode.h"
#include "core/wgsl_bindings.h"
#include "samebits/error.h"

namespace samebits::device::wgpu {
namespace {

std::atomic<std::uint64_t> pipelines_made = 0;

}  // namespace

Owned<ShaderModule> parse_shader(const Connection& connection, std::string_view text) {
  // As on other GPUs, kernels check their own indices, so wgpu need not clamp them or count a loop's rounds.
  constexpr std::uint64_t kNoRuntimeChecks = 0;
  connection.require_usable();
  const WgslSource source{.code = Text::of(text)};
  const Header descriptor{.extension = &source};
  Owned<ShaderModule> module(
      api().DeviceCreateShaderModuleTrusted(connection.device(), &descriptor, kNoRuntimeChecks));
  connection.check<KernelError>("compiling a kernel");
  return module;
}

Pipeline::Pipeline(const Connection& connection, std::string_view text, const std::vector<bool>& is_writable)
    : id(++pipelines_made) {
  const StandardFloatMode mode;  // the driver folds constants
  const Owned<ShaderModule> module = parse_shader(connection, text);

  // A layout derived from the shader would leave out the bindings that it does not use.
  std::vector<BindGroupLayoutEntry> entries{
      {.binding = wgsl::kLaunchBinding, .type = BindingType::Uniform, .has_dynamic_offset = 1},
      {.binding = wgsl::kStatusBinding}};
  for (const bool writes : is_writable) {
    entries.push_back({.binding = static_cast<std::uint32_t>(entries.size()),
                       .type = writes ? BindingType::Storage : BindingType::ReadOnlyStorage});
  }
  const BindGroupLayoutDescriptor group{.entry_count = entries.size(), .entries = entries.data()};
  layout.reset(api().DeviceCreateBindGroupLayout(connection.device(), &group));
  connection.check<KernelError>("laying out a kernel's buffers");

  BindGroupLayout* const group_layout = layout.get();
  const PipelineLayoutDescriptor groups{.groups = &group_layout};
  const Owned<PipelineLayout> whole(api().DeviceCreatePipelineLayout(connection.device(), &groups));
  const ComputePipelineDescriptor descriptor{
      .layout = whole.get(), .module = module.get(), .entry_point = Text::of(kEntryPoint)};
  handle.reset(api().DeviceCreateComputePipeline(connection.device(), &descriptor));
  connection.check<KernelError>("compiling a kernel");
}

}  // namespace samebits::device::wgpu
