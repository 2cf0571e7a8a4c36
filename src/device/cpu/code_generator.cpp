#include "device/cpu/code_generator.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <utility>

#include "core/float_mode.h"
#include "core/signature.h"
#include "device/cpu/headroom.h"
#include "device/cpu/llvm_handles.h"
#include "device/host_locks.h"

namespace samebits::device::cpu {
namespace {

// Kernels arrive vectorised and simplified. The usual pipelines would double the time and gain nothing.
constexpr const char* kPasses = "function(sroa,early-cse)";

// Generous bounds on the memory that LLVM takes for a kernel's text.
constexpr std::size_t kBytesForAnyKernel = std::size_t{32} << 20;
constexpr std::size_t kBytesPerCharacter = 200;

using Module = Owned<LLVMModuleRef, LLVMDisposeModule>;
using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;

/// Without a handler, LLVM ends the process on an error.
void collect_errors(LLVMDiagnosticInfoRef diagnostic, void* log) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError) return;
  *static_cast<std::string*>(log) += take_message(LLVMGetDiagInfoDescription(diagnostic));
}

Module parse(LLVMContextRef context, const std::string& text) {
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(text.c_str(), text.size(), "kernel", 1);
  LLVMModuleRef parsed = nullptr;
  char* message = nullptr;
  if (LLVMParseIRInContext(context, buffer, &parsed, &message) != 0) {
    fail<KernelError>("LLVM could not read the kernel: ", take_message(message));
  }
  Module module(parsed);
  const bool is_broken = LLVMVerifyModule(parsed, LLVMReturnStatusAction, &message) != 0;
  const std::string complaint = take_message(message);
  if (is_broken) fail<KernelError>("LLVM rejected the kernel: ", complaint);
  return module;
}

std::string generate(const std::string& text, LLVMTargetMachineRef machine) {
  std::string log;
  const Owned<LLVMContextRef, LLVMContextDispose> context(LLVMContextCreate());
  LLVMContextSetDiagnosticHandler(context.get(), collect_errors, &log);
  const Module module = parse(context.get(), text);
  LLVMValueRef entry = LLVMGetNamedFunction(module.get(), kEntryPoint);
  if (entry == nullptr) fail<KernelError>("the kernel does not define ", kEntryPoint);
  LLVMSetValueName2(entry, kUnnumberedSymbol.data(), kUnnumberedSymbol.size());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(LLVMCreateTargetDataLayout(machine));
  LLVMSetModuleDataLayout(module.get(), layout.get());

  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  check<KernelError>(LLVMRunPasses(module.get(), kPasses, machine, options.get()), "simplify the kernel");

  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  const bool failed =
      LLVMTargetMachineEmitToMemoryBuffer(machine, module.get(), LLVMObjectFile, &message, &buffer) != 0;
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> object(buffer);
  if (failed || !log.empty())
    fail<KernelError>("LLVM could not compile the kernel: ", take_message(message), log);
  return {LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

}  // namespace

std::string_view llvm_version() { return LLVM_VERSION_STRING; }

CodeGenerator::CodeGenerator(Processor processor) : processor_(std::move(processor)) {
  static const bool is_ready = LLVMInitializeNativeTarget() == 0 && LLVMInitializeNativeAsmPrinter() == 0;
  if (!is_ready) fail<DeviceError>("this build of LLVM cannot generate code for ", processor_.triple);
}

CodeGenerator::~CodeGenerator() {
  for (LLVMTargetMachineRef machine : idle_machines_) LLVMDisposeTargetMachine(machine);
}

std::string CodeGenerator::fingerprint() const {
  return cat("LLVM ", llvm_version(), ' ', kPasses, ' ', processor_.triple, ' ', processor_.name, ' ',
             processor_.features);
}

LLVMTargetMachineRef CodeGenerator::take_machine() {
  const std::lock_guard lock(host_locks().code_generators);
  if (!idle_machines_.empty()) {
    LLVMTargetMachineRef machine = idle_machines_.back();
    idle_machines_.pop_back();
    return machine;
  }
  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(processor_.triple.c_str(), &target, &message) != 0) {
    fail<DeviceError>("LLVM cannot generate code for ", processor_.triple, ": ", take_message(message));
  }
  return LLVMCreateTargetMachine(target, processor_.triple.c_str(), processor_.name.c_str(),
                                 processor_.features.c_str(), LLVMCodeGenLevelDefault, LLVMRelocPIC,
                                 LLVMCodeModelSmall);
}

std::string CodeGenerator::compile(const std::string& text) {
  const Headroom headroom(kBytesForAnyKernel + kBytesPerCharacter * text.size());
  const StandardFloatMode mode;  // LLVM folds some constants with the host's arithmetic
  const std::shared_lock inside(host_locks().inside_llvm);
  Machine machine(take_machine());
  std::string object = generate(text, machine.get());
  const std::lock_guard lock(host_locks().code_generators);
  idle_machines_.push_back(machine.release());
  return object;
}

}  // namespace samebits::device::cpu
