#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "device/backend.h"
#include "emit/emit.h"
#include "kernel/builder.h"
#include "probe/probe.h"
#include "samebits/error.h"
#include "support/missing.h"

namespace samebits::test {

/// Runs kernels straight on the WebGPU backend, or skips with the reason why it does not open.
class WebGpuTest : public testing::Test {
 protected:
  using Buffer = std::shared_ptr<device::Storage>;

  void SetUp() override {
    if (opened().backend == nullptr) skip_for_lack_of("webgpu", opened().reason);
  }

  static device::Backend& backend() { return *opened().backend; }
  static const Target& target() {
    static const Target probed = probe::probed_target(backend());
    return probed;
  }

  template <class T>
  static Buffer upload(const std::vector<T>& values) {
    Buffer buffer = backend().allocate(values.size() * sizeof(T));
    backend().upload(std::as_bytes(std::span(values)), *buffer);
    return buffer;
  }

  template <class T>
  static std::vector<T> download(const Buffer& buffer) {
    std::vector<T> values(buffer->size / sizeof(T));
    backend().download(*buffer, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  static std::shared_ptr<device::Executable> build(kernel::Builder& builder, int group_size = 1) {
    builder.kernel().group_size = group_size;
    const Source source = emit::source(builder.finish(), target());
    return backend().load(backend().compile(source), source.signature);
  }

  static void launch(const device::Executable& executable, const std::vector<Buffer>& buffers,
                     std::int64_t groups, const std::vector<std::uint64_t>& parameters = {}) {
    std::vector<device::Storage*> pointers;
    pointers.reserve(buffers.size());
    for (const Buffer& buffer : buffers) pointers.push_back(buffer.get());
    executable.launch({.buffers = pointers, .parameters = parameters, .groups = groups});
  }

 private:
  struct Opened {
    device::Backend* backend = nullptr;
    std::string reason;
  };

  static const Opened& opened() {
    static const Opened once = []() -> Opened {
      try {
        return {device::open_webgpu(0).release(), {}};
      } catch (const DeviceError& error) {
        return {nullptr, error.what()};
      }
    }();
    return once;
  }
};

}  // namespace samebits::test
