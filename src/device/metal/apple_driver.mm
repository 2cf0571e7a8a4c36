// The calls into Apple's Metal. Built only on macOS, with automatic reference counting.
#import <Foundation/Foundation.h>
#import <Metal/Metal.h>

#include <deque>
#include <utility>

#include "core/fail.h"
#include "device/metal/driver.h"

namespace samebits::device::metal {
namespace {

std::string text_of(NSString* string) { return string == nil ? "no reason given" : string.UTF8String; }

struct AppleBuffer final : Buffer {
  id<MTLBuffer> handle;
};

struct ApplePipeline final : Pipeline {
  id<MTLComputePipelineState> handle;
};

/// Fast math is Metal's default.
MTLCompileOptions* exact_options() {
  MTLCompileOptions* options = [MTLCompileOptions new];
  if (@available(macOS 14.0, *)) options.languageVersion = MTLLanguageVersion3_1;
#if __MAC_OS_X_VERSION_MAX_ALLOWED >= 150000
  if (@available(macOS 15.0, *)) {
    options.mathMode = MTLMathModeSafe;
    options.mathFloatingPointFunctions = MTLMathFloatingPointFunctionsPrecise;
    return options;
  }
#endif
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  options.fastMathEnabled = NO;
#pragma clang diagnostic pop
  return options;
}

class AppleDriver final : public Driver {
 public:
  explicit AppleDriver(id<MTLDevice> device) : device_(device), queue_([device newCommandQueue]) {
    if (queue_ == nil) fail<DeviceError>("Metal could not make a command queue");
  }

  [[nodiscard]] Facts facts() const override {
    @autoreleasepool {
      // The compiler is part of the system, whose version includes its build number.
      const std::string description = cat(text_of(device_.name), ", macOS ",
                                          text_of(NSProcessInfo.processInfo.operatingSystemVersionString));
      return {.description = description,
              .fingerprint = cat(description, ", MSL 3.1, safe math"),
              .max_buffer_bytes = device_.maxBufferLength,
              .working_set_bytes = static_cast<std::size_t>(device_.recommendedMaxWorkingSetSize),
              .max_shared_bytes = static_cast<int>(device_.maxThreadgroupMemoryLength)};
    }
  }

  std::shared_ptr<Buffer> allocate(std::size_t size) override {
    @autoreleasepool {
      auto buffer = std::make_shared<AppleBuffer>();
      buffer->handle = [device_ newBufferWithLength:size options:MTLResourceStorageModeShared];
      if (buffer->handle == nil) return nullptr;
      buffer->contents = static_cast<std::byte*>(buffer->handle.contents);
      return buffer;
    }
  }

  // Metal gives no binary for source compiled at run time, but caches by source itself. Compiling here
  // reports errors at the usual step, and fills that cache for `load`.
  std::string compile(const std::string& source) override {
    @autoreleasepool {
      library_of(source);
      return source;
    }
  }

  std::shared_ptr<Pipeline> load(const std::string& binary) override {
    @autoreleasepool {
      id<MTLFunction> function =
          [library_of(binary) newFunctionWithName:[NSString stringWithUTF8String:kEntryPoint]];
      if (function == nil) fail<KernelError>("the Metal source has no ", kEntryPoint);
      NSError* error = nil;
      auto pipeline = std::make_shared<ApplePipeline>();
      pipeline->handle = [device_ newComputePipelineStateWithFunction:function error:&error];
      if (pipeline->handle == nil) {
        fail<KernelError>("Metal could not load the kernel: ", text_of(error.localizedDescription));
      }
      pipeline->max_group_size = static_cast<int>(pipeline->handle.maxTotalThreadsPerThreadgroup);
      pipeline->simd_width = static_cast<int>(pipeline->handle.threadExecutionWidth);
      return pipeline;
    }
  }

  void encode(const Dispatch& dispatch) override {
    @autoreleasepool {
      if (encoder_ == nil) {
        open_ = [queue_ commandBuffer];
        encoder_ = [open_ computeCommandEncoder];  // serial, by default
        if (encoder_ == nil) fail<DeviceError>("Metal could not start a command buffer");
      }
      [encoder_ setComputePipelineState:static_cast<ApplePipeline&>(*dispatch.pipeline).handle];
      NSUInteger index = 0;
      for (const std::shared_ptr<Buffer>& buffer : dispatch.buffers) {
        [encoder_ setBuffer:static_cast<AppleBuffer&>(*buffer).handle offset:0 atIndex:index++];
      }
      if (!dispatch.inline_bytes.empty()) {
        [encoder_ setBytes:dispatch.inline_bytes.data() length:dispatch.inline_bytes.size() atIndex:index];
      }
      [encoder_ setThreadgroupMemoryLength:static_cast<NSUInteger>(dispatch.shared_bytes) atIndex:0];
      [encoder_ dispatchThreadgroups:MTLSizeMake(static_cast<NSUInteger>(dispatch.groups), 1, 1)
               threadsPerThreadgroup:MTLSizeMake(static_cast<NSUInteger>(dispatch.group_size), 1, 1)];
    }
  }

  void commit() override {
    @autoreleasepool {
      [encoder_ endEncoding];
      [open_ commit];
      committed_.push_back(open_);
      encoder_ = nil;
      open_ = nil;
      forget_finished();
    }
  }

  [[nodiscard]] bool is_running() override {
    @autoreleasepool {
      forget_finished();
      return !committed_.empty();
    }
  }

  void wait() override {
    @autoreleasepool {
      for (id<MTLCommandBuffer> batch : committed_) [batch waitUntilCompleted];
      forget_finished();
    }
    if (!failure_.empty()) fail<DeviceError>("a Metal kernel failed: ", std::exchange(failure_, {}));
  }

 private:
  id<MTLLibrary> library_of(const std::string& source) {
    NSError* error = nil;
    id<MTLLibrary> library = [device_ newLibraryWithSource:[NSString stringWithUTF8String:source.c_str()]
                                                   options:exact_options()
                                                     error:&error];
    if (library == nil) {
      fail<KernelError>("Metal could not compile the kernel:\n", text_of(error.localizedDescription));
    }
    return library;
  }

  void forget_finished() {
    for (; !committed_.empty(); committed_.pop_front()) {
      id<MTLCommandBuffer> batch = committed_.front();
      const MTLCommandBufferStatus status = batch.status;
      if (status < MTLCommandBufferStatusCompleted) break;
      if (status == MTLCommandBufferStatusError) failure_ = text_of(batch.error.localizedDescription);
    }
  }

  id<MTLDevice> device_;
  id<MTLCommandQueue> queue_;
  id<MTLCommandBuffer> open_;
  id<MTLComputeCommandEncoder> encoder_;
  std::deque<id<MTLCommandBuffer>> committed_;
  std::string failure_;
};

}  // namespace

std::unique_ptr<Driver> open_apple_driver(int ordinal) {
  if (@available(macOS 14.0, *)) {
    @autoreleasepool {
      // Unlike MTLCreateSystemDefaultDevice, this works in a program that does not link Core Graphics.
      NSArray<id<MTLDevice>>* devices = MTLCopyAllDevices();
      // But it can be empty where there is no display.
      if (devices.count == 0) {
        if (id<MTLDevice> usual = MTLCreateSystemDefaultDevice()) devices = @[ usual ];
      }
      if (ordinal < 0 || static_cast<NSUInteger>(ordinal) >= devices.count) {
        fail<DeviceError>("there is no metal:", ordinal, ": this Mac has ", devices.count, " GPUs");
      }
      id<MTLDevice> device = devices[static_cast<NSUInteger>(ordinal)];
      check_gpu(text_of(device.name), [device supportsFamily:MTLGPUFamilyApple5],
                [device supportsFamily:MTLGPUFamilyApple7]);
      return std::make_unique<AppleDriver>(device);
    }
  }
  fail<DeviceError>("\"metal\" needs macOS 14 or later, for Metal 3.1");
}

}  // namespace samebits::device::metal
