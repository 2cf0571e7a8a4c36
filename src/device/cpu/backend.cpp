#include <cstdlib>
#include <utility>

#include "core/text.h"
#include "device/cpu/code_generator.h"
#include "device/cpu/executable.h"
#include "device/host.h"

namespace samebits::device {
namespace cpu {
namespace {

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(Processor processor) : generator_(std::move(processor)) {}

  [[nodiscard]] std::string description() const override {
    return cat(generator_.processor().name, " with ", claimed_target().vector_bytes * 8,
               "-bit vectors, LLVM ", llvm_version());
  }
  [[nodiscard]] std::string fingerprint() const override { return generator_.fingerprint(); }
  [[nodiscard]] Target claimed_target() const override { return generator_.processor().target(); }

  std::string compile(const Source& source) override { return generator_.compile(source.text); }
  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override {
    return load_executable(binary, signature);
  }

 private:
  CodeGenerator generator_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> open_cpu() {
  const char* level = std::getenv("SAMEBITS_CPU_FEATURES");
  return std::make_unique<cpu::CpuBackend>(cpu::host_processor(level == nullptr ? "" : level));
}

}  // namespace samebits::device
