#include "gpu/mock_device.h"

#include <memory>
#include <utility>
#include <vector>

#include "registry/devices.h"
#include "samebits/error.h"

namespace samebits::test {
namespace {

using device::Storage;

void run_on_cpu(const device::Executable& kernel, const Signature& signature,
                std::span<const std::uint64_t> arguments, unsigned groups) {
  // A GPU's launch has no such number.
  constexpr std::int64_t kScratchElements = 1 << 14;

  std::vector<Storage> storages(signature.buffers.size());
  std::vector<Storage*> buffers(storages.size());
  for (std::size_t i = 0; i < storages.size(); ++i) {
    storages[i].address = reinterpret_cast<std::byte*>(arguments[i]);  // NOLINT(performance-no-int-to-ptr)
    buffers[i] = &storages[i];
  }
  try {
    kernel.launch({buffers, arguments.last(signature.parameters.size()), groups, kScratchElements});
  } catch (const IndexError&) {
    reinterpret_cast<std::int32_t*>(arguments[storages.size()])[kFaultFlag] = 1;  // NOLINT(*-int-to-ptr)
  }
}

class CpuKernelsOnGpu final : public device::Backend {
 public:
  explicit CpuKernelsOnGpu(MockDriver& mock) : mock_(mock) {}

  [[nodiscard]] std::string description() const override { return "a mock GPU"; }
  [[nodiscard]] std::string fingerprint() const override { return cpu_->fingerprint(); }
  [[nodiscard]] Target claimed_target() const override { return cpu_->claimed_target(); }
  std::string compile(const Source& source) override { return cpu_->compile(source); }

  std::shared_ptr<device::Executable> load(const std::string& binary, const Signature& signature) override {
    const auto run = [kernel = cpu_->load(binary, signature), signature](
                         std::span<const std::uint64_t> arguments, unsigned groups) {
      run_on_cpu(*kernel, signature, arguments, groups);
    };
    const std::size_t count =
        signature.buffers.size() + (signature.reports_faults ? 1 : 0) + signature.parameters.size();
    return gpu_.load(mock_.binary_of({count, run}), signature);
  }

  std::shared_ptr<Storage> allocate(std::size_t size) override { return gpu_.allocate(size); }
  void release_memory() override { gpu_.release_memory(); }
  void upload(std::span<const std::byte> source, Storage& destination) override {
    gpu_.upload(source, destination);
  }
  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) override {
    gpu_.download(source, offset, destination);
  }
  [[nodiscard]] bool can_replay() const override { return gpu_.can_replay(); }
  std::unique_ptr<device::CommandList> command_list(std::span<const device::Command> commands) override {
    return gpu_.command_list(commands);
  }
  void synchronize() override { gpu_.synchronize(); }
  void* exchange_stream(void* stream) override { return gpu_.exchange_stream(stream); }
  [[nodiscard]] void* stream() const override { return gpu_.stream(); }

 private:
  MockDriver& mock_;
  std::unique_ptr<device::Backend> cpu_ = device::open_cpu();
  device::driver::Gpu gpu_{device::driver::Context(MockDriver::api(), "mock", 0),
                           {.target = cpu_->claimed_target()}};
};

}  // namespace

MockDevice mock_device() {
  static const MockDevice opened = [] {
    auto* mock = new MockDriver;
    mock->has_memory = true;
    return MockDevice{*mock, registry::register_device("mock", std::make_unique<CpuKernelsOnGpu>(*mock))};
  }();
  return opened;
}

}  // namespace samebits::test
