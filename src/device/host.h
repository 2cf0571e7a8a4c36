#pragma once

#include "device/backend.h"

namespace samebits::device {

/// The host's memory, with no way to run a kernel. The CPU backend adds that.
class HostBackend : public Backend {
 public:
  [[nodiscard]] std::string description() const override;
  [[nodiscard]] std::string fingerprint() const override;
  [[nodiscard]] Target claimed_target() const override;
  [[nodiscard]] bool is_host() const final { return true; }

  std::shared_ptr<Storage> allocate(std::size_t size) final;
  std::shared_ptr<Storage> adopt(std::byte* address, std::size_t size, std::shared_ptr<void> owner) final;
  void release_memory() final;
  void upload(std::span<const std::byte> source, Storage& destination) final;
  void download(const Storage& source, std::size_t offset, std::span<std::byte> destination) final;

  std::string compile(const Source& source) override;
  std::shared_ptr<Executable> load(const std::string& binary, const Signature& signature) override;
  void synchronize() final {}
};

}  // namespace samebits::device
