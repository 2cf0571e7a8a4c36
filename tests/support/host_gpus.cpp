// CUDA and HIP on the host.
#include "support/host_gpus.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "core/fail.h"
#include "core/targets.h"
#include "support/clang.h"
#include "support/gpu_compilers.h"
#include "support/guarded_memory.h"
#include "support/host_grid.h"

namespace samebits::test {
namespace {

bool is_cross_compiling() { return std::getenv("SAMEBITS_TEST_CROSS_COMPILE") != nullptr; }

/// Shows that the vendor's compiler takes the kernel too.
void cross_compile(const std::string& source, const Target& target) {
  if (target.language == Language::Cuda) {
    compile_with_nvrtc(source, target.architecture);
  } else if (target.warp_size == 64) {
    for (const char* architecture : {"gfx90a", "gfx942"}) compile_with_amd_clang(source, architecture);
  } else {
    compile_with_amd_clang(source, target.architecture);
  }
}

struct Block final : device::Storage {
  explicit Block(std::size_t bytes) : memory(bytes) {
    memory.poison();
    address = memory.data();
    size = bytes;
  }

  GuardedMemory memory;
};

class HostGpu final : public device::Backend {
 public:
  explicit HostGpu(Target target)
      : target_(std::move(target)),
        fingerprint_(cat(description(), host_fingerprint(), is_cross_compiling())) {}

  [[nodiscard]] std::string description() const override {
    return target_.architecture + " source on the host";
  }
  [[nodiscard]] std::string fingerprint() const override { return fingerprint_; }
  [[nodiscard]] Target claimed_target() const override { return target_; }

  std::shared_ptr<device::Storage> allocate(std::size_t size) override {
    return std::make_shared<Block>(size);
  }
  void upload(std::span<const std::byte> source, device::Storage& destination) override {
    std::ranges::copy(source, destination.address);
  }
  void download(const device::Storage& source, std::size_t offset,
                std::span<std::byte> destination) override {
    synchronize();
    std::copy_n(source.address + offset, destination.size(), destination.data());
  }

  std::string compile(const Source& source) override {
    if (is_cross_compiling()) cross_compile(source.text, target_);
    const std::string call = cat("host_call(", kEntryPoint, ')');
    if (target_.language == Language::Hip)
      return compile_for_host(source.text, call, "-std=c++17 -include hip_builtins");
    const std::size_t kernel = source.text.find("extern \"C\" __global__");
    if (kernel == std::string::npos) fail<KernelError>("the source has no CUDA kernel");
    return compile_for_host(source.text.substr(kernel), call, "-std=c++17 -include cuda_builtins");
  }

  std::shared_ptr<device::Executable> load(const std::string& binary, const Signature& signature) override {
    return std::make_shared<Kernel>(*this, binary, signature);
  }

  void synchronize() override {
    const std::scoped_lock lock(mutex_);
    if (fault_record_[kFaultFlag] != 0) device::throw_fault(std::exchange(fault_record_, {}));
  }

 private:
  class Kernel final : public device::Executable {
   public:
    Kernel(HostGpu& gpu, const std::string& binary, Signature signature)
        : gpu_(gpu), library_(binary), signature_(std::move(signature)) {}

    void launch(const device::Launch& launch) const override {
      if (launch.buffers.size() != signature_.buffers.size() ||
          launch.parameters.size() != signature_.parameters.size()) {
        fail<KernelError>("the launch's arguments do not match the kernel's");
      }
      std::int32_t* fault_record = gpu_.fault_record_.data();
      std::vector<void*> arguments;
      for (device::Storage* buffer : launch.buffers)
        arguments.push_back(static_cast<void*>(&buffer->address));
      if (signature_.reports_faults) arguments.push_back(static_cast<void*>(&fault_record));
      for (const std::uint64_t& word : launch.parameters)
        arguments.push_back(const_cast<std::uint64_t*>(&word));

      const std::scoped_lock lock(gpu_.mutex_);
      run_on_host({.thread = reinterpret_cast<void (*)(HostLaunch*)>(library_.symbol("samebits_thread")),
                   .arguments = arguments.data(),
                   .groups = launch.groups,
                   .group_size = signature_.group_size,
                   .warp_size = gpu_.target_.warp_size,
                   .cluster_size = signature_.cluster_size,
                   .shared_bytes = signature_.shared_bytes});
      for (device::Storage* buffer : launch.buffers) {
        if (!static_cast<Block*>(buffer)->memory.is_padding_intact()) {
          fail<KernelError>("the kernel wrote past the end of a buffer of ", buffer->size, " bytes");
        }
      }
    }

   private:
    HostGpu& gpu_;
    HostLibrary library_;
    Signature signature_;
  };

  Target target_;
  std::string fingerprint_;
  std::mutex mutex_;
  std::array<std::int32_t, kFaultSlotCount> fault_record_{};
};

}  // namespace

std::unique_ptr<device::Backend> open_hip_on_host(std::string_view architecture) {
  const char* chosen = std::getenv("SAMEBITS_TEST_HIP_ARCHITECTURE");
  if (architecture.empty() && chosen != nullptr) architecture = chosen;
  return std::make_unique<HostGpu>(hip_target(architecture));
}

std::unique_ptr<device::Backend> open_cuda_on_host() {
  return std::make_unique<HostGpu>(cuda_target("sm_90"));
}

}  // namespace samebits::test
