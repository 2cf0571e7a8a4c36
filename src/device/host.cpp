#include "device/host.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/targets.h"
#include "device/host_memory.h"

namespace samebits::device {
namespace {

struct ForeignStorage final : Storage {
  std::shared_ptr<void> owner;
};

[[noreturn]] void refuse_kernels() {
  fail<DeviceError>("the reference interpreter runs no compiled kernels");
}

}  // namespace

std::string HostBackend::description() const { return "the reference interpreter"; }
std::string HostBackend::fingerprint() const { return "host"; }

Target HostBackend::claimed_target() const {
  Target target = llvm_target();
  target.support(DType::Float16) = target.support(DType::BFloat16);
  return target;
}

std::shared_ptr<Storage> HostBackend::allocate(std::size_t size) { return allocate_on_host(size); }
void HostBackend::release_memory() { release_host_memory(); }

std::shared_ptr<Storage> HostBackend::adopt(std::byte* address, std::size_t size,
                                            std::shared_ptr<void> owner) {
  auto storage = std::make_shared<ForeignStorage>();
  storage->address = address;
  storage->size = size;
  storage->owner = std::move(owner);
  return storage;
}

void HostBackend::upload(std::span<const std::byte> source, Storage& destination) {
  std::ranges::copy(source, destination.address);
}

void HostBackend::download(const Storage& source, std::size_t offset, std::span<std::byte> destination) {
  std::copy_n(source.address + offset, destination.size(), destination.data());
}

std::string HostBackend::compile(const Source& /*source*/) { refuse_kernels(); }

std::shared_ptr<Executable> HostBackend::load(const std::string& /*binary*/, const Signature& /*signature*/) {
  refuse_kernels();
}

std::unique_ptr<Backend> open_host() { return std::make_unique<HostBackend>(); }

#ifndef SAMEBITS_WITH_LLVM
std::unique_ptr<Backend> open_cpu() {
  fail<DeviceError>(
      "this build of samebits has no CPU compiler: it was configured with SAMEBITS_WITH_LLVM=OFF");
}
#endif

}  // namespace samebits::device
