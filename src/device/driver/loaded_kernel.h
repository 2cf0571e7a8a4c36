#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "device/backend.h"
#include "device/driver/api.h"

namespace samebits::device::driver {

class Gpu;

/// A module of the driver, and its one function.
struct LoadedKernel final : Executable, std::enable_shared_from_this<LoadedKernel> {
  LoadedKernel(Gpu& device, Signature launched_as) : gpu(device), signature(std::move(launched_as)) {}
  ~LoadedKernel() override;
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;

  void launch(const Launch& launch) const override;
  /// Throws ValueError if the device cannot launch so many.
  void check_groups(std::int64_t groups) const;

  Gpu& gpu;
  const Signature signature;
  Handle module = nullptr;
  Handle function = nullptr;
};

}  // namespace samebits::device::driver
