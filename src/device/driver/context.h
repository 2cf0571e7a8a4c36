#pragma once

#include <string>
#include <string_view>

#include "device/driver/api.h"
#include "device/fork_watch.h"

namespace samebits::device::driver {

/// A device's primary context, which PyTorch, JAX and the vendor's runtime library use too.
class Context {
 public:
  /// `family` is "cuda" or "hip". Throws DeviceError if the driver does not start or has no such device.
  Context(const Api& api, std::string_view family, int ordinal);

  const Api* operator->() const { return &api_; }
  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] int attribute(int which) const;
  [[nodiscard]] int driver_version() const;
  [[nodiscard]] std::string hardware() const;
  /// Such as "cuda:0".
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Throws DeviceError, saying that we could not do `action`.
  void check(Status status, const char* action) const {
    if (status != kSuccess) throw_error(status, action);
  }

  [[nodiscard]] bool is_forked() const { return forks_.is_forked(); }
  void refuse_if_forked() const { forks_.refuse_if_forked(name_); }

  /// Makes the context current while it lives, and then restores the thread's own.
  class Current {
   public:
    explicit Current(const Context& context);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

   private:
    const Context& context_;
    Handle previous_ = nullptr;
  };

  /// While anyone captures a graph, the driver forbids allocating, loading and querying, unless the thread
  /// declares that those calls do not depend on the captured work.
  class BesideCapture {
   public:
    explicit BesideCapture(const Context& context) : context_(context) {
      context_->exchange_capture_mode(&mode_);
    }
    ~BesideCapture() { context_->exchange_capture_mode(&mode_); }
    BesideCapture(const BesideCapture&) = delete;
    BesideCapture& operator=(const BesideCapture&) = delete;

   private:
    const Context& context_;
    int mode_ = kRelaxedCapture;
  };

 private:
  [[noreturn]] void throw_error(Status status, const char* action) const;

  Api api_;
  std::string name_;
  int device_ = 0;
  Handle handle_ = nullptr;
  ForkWatch forks_;
};

}  // namespace samebits::device::driver
