#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/cpu/processor.h"

struct LLVMOpaqueTargetMachine;

namespace samebits::device::cpu {

/// The kernel's symbol in an object file. The linker writes a serial number over the dots.
inline constexpr std::string_view kUnnumberedSymbol = "samebits_kernel_................";

/// Turns LLVM IR into an object file. Several threads may use it at once.
class CodeGenerator {
 public:
  explicit CodeGenerator(Processor processor);
  ~CodeGenerator();
  CodeGenerator(const CodeGenerator&) = delete;
  CodeGenerator& operator=(const CodeGenerator&) = delete;

  [[nodiscard]] const Processor& processor() const { return processor_; }
  /// The versions and options that decide the object file.
  [[nodiscard]] std::string fingerprint() const;

  /// Throws KernelError with LLVM's message.
  std::string compile(const std::string& text);

 private:
  LLVMOpaqueTargetMachine* take_machine();

  Processor processor_;
  /// A machine serves one thread at a time, and is slow to set up.
  std::vector<LLVMOpaqueTargetMachine*> idle_machines_;
};

std::string_view llvm_version();

}  // namespace samebits::device::cpu
