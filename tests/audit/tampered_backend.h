#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "device/backend.h"
#include "samebits/error.h"

namespace samebits::test {

inline void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

/// A real device with a faulty compiler: `tamper` edits each kernel's text, or throws.
class TamperedBackend final : public device::Backend {
 public:
  using Tamper = std::function<void(std::string& text)>;

  /// `name` keeps its results apart in the disk cache.
  TamperedBackend(device::Backend& real, std::string name, Tamper tamper)
      : real_(real), name_(std::move(name)), tamper_(std::move(tamper)) {}

  [[nodiscard]] std::string description() const override { return name_; }
  [[nodiscard]] std::string fingerprint() const override { return name_ + real_.fingerprint(); }
  [[nodiscard]] Target claimed_target() const override { return real_.claimed_target(); }
  [[nodiscard]] bool is_host() const override { return real_.is_host(); }

  std::shared_ptr<device::Storage> allocate(std::size_t size) override { return real_.allocate(size); }
  void upload(std::span<const std::byte> source, device::Storage& destination) override {
    real_.upload(source, destination);
  }
  void download(const device::Storage& source, std::size_t offset,
                std::span<std::byte> destination) override {
    real_.download(source, offset, destination);
  }

  std::string compile(const Source& source) override {
    Source edited = source;
    tamper_(edited.text);
    return real_.compile(edited);
  }
  std::shared_ptr<device::Executable> load(const std::string& binary, const Signature& signature) override {
    return real_.load(binary, signature);
  }
  void synchronize() override { real_.synchronize(); }

 private:
  device::Backend& real_;
  std::string name_;
  Tamper tamper_;
};

}  // namespace samebits::test
