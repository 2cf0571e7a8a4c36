#include "device/cpu/processor.h"

#include <llvm-c/TargetMachine.h>
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <array>

#include "core/targets.h"
#include "device/cpu/llvm_handles.h"

namespace samebits::device::cpu {
namespace {

struct Level {
  std::string_view feature;
  std::string_view processor;
  std::string_view features;
};

constexpr std::array kLevels{Level{"sse2", "x86-64", "+sse2"}, Level{"sse4.2", "x86-64-v2", "+ssse3,+sse4.2"},
                             Level{"avx2", "x86-64-v3", "+ssse3,+avx2,+fma,+f16c"}};

/// LLVM's list of the host's features leaves this one out.
bool has_arm_dot_product() {
#if defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

}  // namespace

bool Processor::has(std::string_view feature) const {
  return cat(features, ',').find(cat('+', feature, ',')) != std::string::npos;
}

Target Processor::target() const {
  Target result = llvm_target(triple);
  if (has("dotprod")) result.dot_instruction = DotInstruction::Signed;
  if (!triple.starts_with("x86_64")) return result;
  result.vector_bytes = has("avx512bw") && has("avx512vl") ? 64 : has("avx2") ? 32 : 16;
  result.dot_instruction = has(result.vector_bytes == 64 ? "avx512vnni" : "avxvnni")
                               ? DotInstruction::Unsigned
                           : has("ssse3") ? DotInstruction::BytePairs
                                          : DotInstruction::ShortPairs;
  if (!has("f16c")) result.support(DType::Float16).conversion = Support::Emulated;
  return result;
}

Processor host_processor(std::string_view level) {
  Processor host{take_message(LLVMGetDefaultTargetTriple()), take_message(LLVMGetHostCPUName()),
                 take_message(LLVMGetHostCPUFeatures())};
  if (has_arm_dot_product()) host.features += host.features.empty() ? "+dotprod" : ",+dotprod";
  if (level.empty()) return host;
  for (const Level& known : kLevels) {
    if (known.feature == level && host.has(level))
      return {host.triple, cat(known.processor), cat(known.features)};
  }
  fail<DeviceError>("SAMEBITS_CPU_FEATURES is '", level,
                    "'; it must be sse2, sse4.2 or avx2, and this CPU must have it");
}

}  // namespace samebits::device::cpu
