#include "device/cpu/linker.h"

#include <llvm-c/LLJIT.h>
#include <llvm-c/Orc.h>

#include <atomic>
#include <charconv>
#include <cmath>
#include <cstring>
#include <vector>

#include "device/cpu/code_generator.h"
#include "device/cpu/headroom.h"
#include "device/cpu/llvm_handles.h"
#include "device/host_locks.h"

namespace samebits::device::cpu {
namespace {

constexpr std::size_t kBytesToLink = std::size_t{8} << 20;
/// A kernel takes two of Linux's 65,530 mappings. Below this many, checking is not worth its time.
constexpr std::size_t kManyKernels = 4096;
std::atomic<std::size_t> loaded_kernels = 0;

/// What LLVM calls in place of an instruction that the CPU lacks. Each has one right answer in any C library.
void define_library_calls(LLVMOrcLLJITRef jit) {
  std::vector<LLVMOrcCSymbolMapPair> symbols;
  const auto define = [&]<class Function>(const char* name, Function* function) {
    const LLVMJITSymbolFlags flags{LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
    symbols.push_back(
        {LLVMOrcLLJITMangleAndIntern(jit, name), {reinterpret_cast<std::uintptr_t>(function), flags}});
  };
  define("fma", +[](double a, double b, double c) { return std::fma(a, b, c); });
  define("fmaf", +[](float a, float b, float c) { return std::fma(a, b, c); });
  define("floor", +[](double x) { return std::floor(x); });
  define("floorf", +[](float x) { return std::floor(x); });
  define("ceil", +[](double x) { return std::ceil(x); });
  define("ceilf", +[](float x) { return std::ceil(x); });
  define("trunc", +[](double x) { return std::trunc(x); });
  define("truncf", +[](float x) { return std::trunc(x); });
  define("rint", +[](double x) { return std::rint(x); });
  define("rintf", +[](float x) { return std::rint(x); });
  define("memcpy", &std::memcpy);
  define("memmove", &std::memmove);
  define("memset", &std::memset);
  LLVMOrcMaterializationUnitRef unit = LLVMOrcAbsoluteSymbols(symbols.data(), symbols.size());
  check<DeviceError>(LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit), unit), "set up its JIT");
}

LLVMOrcLLJITRef the_jit() {
  static auto* const jit = [] {
    LLVMOrcLLJITRef created = nullptr;
    check<DeviceError>(LLVMOrcCreateLLJIT(&created, nullptr), "start its JIT");
    define_library_calls(created);
    return created;
  }();
  return jit;
}

/// All kernels share one namespace, so each load of an object file gets a symbol of its own.
std::string number_symbol(std::string& object) {
  static std::atomic<std::uint64_t> count = 0;
  std::string symbol(kUnnumberedSymbol);
  std::to_chars(symbol.data() + symbol.find('.'), symbol.data() + symbol.size(), count++, 16);
  const std::size_t place = object.find(kUnnumberedSymbol);
  if (place == std::string::npos) fail<KernelError>("this is not a compiled CPU kernel");
  object.replace(place, symbol.size(), symbol);
  return symbol;
}

void release_code(LLVMOrcResourceTrackerRef tracker) {
  constexpr unsigned kReleasesPerSweep = 256;
  static std::atomic<unsigned> count = 0;
  if (LLVMErrorRef error = LLVMOrcResourceTrackerRemove(tracker)) LLVMConsumeError(error);
  LLVMOrcReleaseResourceTracker(tracker);
  if (++count % kReleasesPerSweep != 0) return;
  LLVMOrcExecutionSessionRef session = LLVMOrcLLJITGetExecutionSession(the_jit());
  LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(session));
}

}  // namespace

LinkedCode::LinkedCode(std::string object) {
  if (loaded_kernels >= kManyKernels) require_spare_mappings(loaded_kernels);
  const Headroom headroom(kBytesToLink + 4 * object.size());
  const std::string symbol = number_symbol(object);
  const std::shared_lock inside(host_locks().inside_llvm);
  LLVMOrcLLJITRef jit = the_jit();
  Owned<LLVMOrcResourceTrackerRef, release_code> tracker(
      LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit)));
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
  check<KernelError>(LLVMOrcLLJITAddObjectFileWithRT(jit, tracker.get(), buffer), "load the kernel");
  LLVMOrcExecutorAddress address = 0;
  check<KernelError>(LLVMOrcLLJITLookup(jit, &address, symbol.c_str()), "link the kernel");
  entry_ = address;
  tracker_ = tracker.release();
  ++loaded_kernels;
}

LinkedCode::~LinkedCode() {
  const std::shared_lock inside(host_locks().inside_llvm);
  release_code(tracker_);
  --loaded_kernels;
}

}  // namespace samebits::device::cpu
