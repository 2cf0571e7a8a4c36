// The Metal backend's own logic, and the strictness of the driver that stands in for Apple's.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/targets.h"
#include "gpu/samples.h"
#include "kernel/builder.h"
#include "samebits/error.h"
#include "support/host_gpus.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

namespace metal = device::metal;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The host's driver, with its calls counted and some of its answers changed.
struct WatchedDriver final : metal::Driver {
  [[nodiscard]] metal::Facts facts() const override {
    metal::Facts facts = inner->facts();
    facts.working_set_bytes = 1 << 20;
    return facts;
  }
  std::shared_ptr<metal::Buffer> allocate(std::size_t size) override {
    if (live_buffers() == max_buffers) return nullptr;
    std::shared_ptr<metal::Buffer> buffer = inner->allocate(size);
    allocated.push_back(buffer);
    return buffer;
  }
  std::string compile(const std::string& source) override { return inner->compile(source); }
  std::shared_ptr<metal::Pipeline> load(const std::string& binary) override {
    std::shared_ptr<metal::Pipeline> pipeline = inner->load(binary);
    pipeline->simd_width = simd_width;
    pipeline->max_group_size = std::min(pipeline->max_group_size, max_group_size);
    return pipeline;
  }
  void encode(const metal::Dispatch& dispatch) override { inner->encode(dispatch); }
  void commit() override { ++commits, inner->commit(); }
  bool is_running() override { return inner->is_running(); }
  void wait() override {
    ++waits;
    inner->wait();
    if (std::exchange(fails, false)) throw DeviceError("a kernel timed out");
  }

  [[nodiscard]] std::ptrdiff_t live_buffers() const {
    return std::ranges::count(allocated, false, &std::weak_ptr<metal::Buffer>::expired);
  }

  std::unique_ptr<metal::Driver> inner = open_host_metal_driver();
  std::vector<std::weak_ptr<metal::Buffer>> allocated;
  int max_buffers = 1000;
  int simd_width = 32;
  int max_group_size = 1024;
  int commits = 0;
  int waits = 0;
  bool fails = false;
};

class Metal : public testing::Test {
 protected:
  void SetUp() override {
    try {
      auto watched = std::make_unique<WatchedDriver>();
      driver = watched.get();
      backend = metal::make_backend(std::move(watched));
    } catch (const DeviceError& error) {
      skip_for_lack_of("metal-on-host", error.what());
    }
  }

  [[nodiscard]] std::string compile(const std::string& arguments, const std::string& body) const {
    return driver->compile("#include <metal_stdlib>\nusing namespace metal;\nkernel void samebits_kernel(" +
                           arguments + ") {\n" + body + "\n}\n");
  }
  [[nodiscard]] bool takes(const std::string& statement) const {
    try {
      return !compile("device int* out [[buffer(0)]]", "float x = 1; half h = 1; ulong u = 1;\n" + statement)
                  .empty();
    } catch (const KernelError&) {
      return false;
    }
  }

  WatchedDriver* driver = nullptr;
  std::unique_ptr<device::Backend> backend;
};

TEST_F(Metal, TheStandInRejectsWhatApplesCompilerRejects) {
  // Each beside its nearest valid form, so that no rejection is for another reason.
  const std::pair<const char*, const char*> cases[] = {
      {"bfloat v = bfloat(x);", "half v1 = half(x);"},
      {"select(h, x, true);", "select(h, half(x), true);"},
      {"fma(h, x, x);", "fma(float(h), x, x);"},
      {"double v = x;", "float v2 = x;"},
      {"simd_shuffle(u, 0);", "simd_shuffle(uint(u), 0);"},
      {"as_type<uint>(h);", "as_type<ushort>(h);"},
      {"*(threadgroup uint*)out = 0;", "*(device uint*)out = 0;"},
      {"*(thread uint*)out = 0;", "*(device uint4*)out = 0;"},
      {"*(uint*)&x = 0;", "*(thread uint*)&x = 0;"},
  };
  std::string all_valid;
  for (const auto& [rejected, valid] : cases) {
    EXPECT_FALSE(takes(rejected)) << rejected;
    all_valid += valid;
  }
  EXPECT_TRUE(takes(all_valid));
  EXPECT_THAT([&] { return compile("device int* a [[buffer(31)]]", ""); },
              ThrowsMessage<KernelError>(HasSubstr("out of bounds")));
}

TEST_F(Metal, TheStandInBindsByAttributeAndNotByPosition) {
  const std::string binary = compile("device int* second [[buffer(1)]], device int* first [[buffer(0)]]",
                                     "*first = 1; *second = 2;");
  const auto x = backend->allocate(4);
  const auto y = backend->allocate(4);
  backend->load(binary, {.buffers = {{}, {}}})->launch({.buffers = std::array{x.get(), y.get()}});
  EXPECT_EQ(download(*backend, *x, DType::Int32), Bits{1});
  EXPECT_EQ(download(*backend, *y, DType::Int32), Bits{2});
  EXPECT_THAT([&] { backend->load(binary, {.buffers = {{}}})->launch({.buffers = std::array{x.get()}}); },
              ThrowsMessage<DeviceError>(HasSubstr("not bound")));
}

TEST_F(Metal, TheStandInFlushesAsApplesGpusDo) {
  const std::string binary =
      compile("device float* x [[buffer(0)]]", "x[1] = x[0] * 2.0f; x[2] = x[0] > 0.0f ? 1.0f : 0.0f;");
  const auto x = upload(*backend, Bits{1, 9, 9}, DType::UInt32);
  backend->load(binary, {.buffers = {{}}})->launch({.buffers = std::array{x.get()}});
  EXPECT_EQ(download(*backend, *x, DType::UInt32), (Bits{1, 0, 0}));
}

TEST_F(Metal, WhatAFailedBatchWroteCannotBeReadOrUsed) {
  const auto increment = build(*backend, increment_kernel());
  const auto earlier = upload(*backend, Bits(128, 0), DType::Int32);
  const auto spoiled = upload(*backend, Bits(128, 0), DType::Int32);
  increment->launch({.buffers = std::array{earlier.get()}});
  backend->synchronize();
  increment->launch({.buffers = std::array{spoiled.get()}});
  driver->fails = true;
  const auto fails = ThrowsMessage<DeviceError>(HasSubstr("timed out"));
  EXPECT_THAT([&] { backend->synchronize(); }, fails);
  EXPECT_THAT([&] { download(*backend, *spoiled, DType::Int32); }, fails);
  EXPECT_THAT([&] { increment->launch({.buffers = std::array{spoiled.get()}}); }, fails);
  increment->launch({.buffers = std::array{earlier.get()}});
  EXPECT_EQ(download(*backend, *earlier, DType::Int32), Bits(128, 2));
}

TEST_F(Metal, AForkedChildGetsAnErrorAndReleasesNothing) {
  const auto increment = build(*backend, increment_kernel());
  auto x = backend->allocate(4 << 20);  // too large for the pool
  const pid_t child = fork();
  if (child == 0) {
    const auto refuses = ThrowsMessage<DeviceError>(HasSubstr("after a fork"));
    const bool is_refused =
        testing::Value([&] { increment->launch({.buffers = std::array{x.get()}}); }, refuses) &&
        testing::Value([&] { backend->allocate(4); }, refuses) &&
        testing::Value([&] { backend->synchronize(); }, refuses);
    x.reset();
    _exit(is_refused && driver->live_buffers() == 2 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(MetalGpus, AVirtualMachinesIsTakenThoughItReportsAnOldFamily) {
  EXPECT_NO_THROW(metal::check_gpu("Apple M1", true, true));
  EXPECT_NO_THROW(metal::check_gpu("Apple Paravirtual device", true, false));
  EXPECT_THROW(metal::check_gpu("Apple Paravirtual device", false, false), DeviceError);
  EXPECT_THAT([] { metal::check_gpu("AMD Radeon Pro", false, false); },
              ThrowsMessage<DeviceError>(HasSubstr("Radeon")));
}

TEST_F(Metal, UsesEveryBinding) {
  kernel::Builder k;
  const kernel::Value zero = k.integer({DType::Int32}, 0);
  const kernel::Value value = k.parameter(DType::Int32);
  k.store(k.declare({kernel::Space::Fault, DType::Int32, kFaultSlotCount}), zero, zero);
  std::vector<std::shared_ptr<device::Storage>> storages;
  std::vector<device::Storage*> buffers;
  for (int i = 0; i < metal_target().max_buffers; ++i) {
    k.store(k.declare({kernel::Space::Buffer, DType::Int32}), zero, value);
    buffers.push_back(storages.emplace_back(backend->allocate(4)).get());
  }
  build(*backend, k.finish())->launch({.buffers = buffers, .parameters = Bits{9}});
  EXPECT_EQ(download(*backend, *buffers.back(), DType::Int32), Bits{9});
}

TEST_F(Metal, StartsAtOnceAndThenGathersDispatches) {
  const auto increment = build(*backend, increment_kernel());
  const auto x = upload(*backend, Bits(128, 0), DType::Int32);
  increment->launch({.buffers = std::array{x.get()}});
  EXPECT_EQ(driver->commits, 1);
  for (int i = 0; i < 70; ++i) increment->launch({.buffers = std::array{x.get()}});
  EXPECT_EQ(driver->commits, 3);
  upload(*backend, Bits(128, 0), DType::Int32);
  EXPECT_EQ(driver->waits, 0) << "an upload into idle memory need not wait";
  EXPECT_EQ(download(*backend, *x, DType::Int32), Bits(128, 71));
}

TEST_F(Metal, PoolsWithinBounds) {
  for (int i = 0; i < 10; ++i) backend->allocate(1000);
  EXPECT_EQ(driver->allocated.size(), 2) << "the fault record and one block";
  for (std::size_t size = 128 << 10; size < 256 << 10; size += 16 << 10) backend->allocate(size);
  EXPECT_LE(driver->live_buffers(), 3);
}

TEST_F(Metal, ReleasesMemoryThatABatchStillHolds) {
  const auto increment = build(*backend, increment_kernel());
  increment->launch({.buffers = std::array{upload(*backend, Bits(128, 0), DType::Int32).get()}});
  EXPECT_EQ(driver->live_buffers(), 2);
  backend->release_memory();
  EXPECT_EQ(driver->live_buffers(), 1) << "the fault record";
}

TEST_F(Metal, EmptiesThePoolBeforeGivingUp) {
  driver->max_buffers = 2;
  backend->allocate(1000);
  const auto kept = backend->allocate(5000);
  EXPECT_THROW(backend->allocate(9000), OutOfMemoryError);
}

TEST_F(Metal, NamesTheLimitThatAKernelExceeds) {
  const auto throws = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  const auto load = [&](const Signature& signature) { return [=, this] { backend->load("", signature); }; };
  EXPECT_THAT(load({.buffers = std::vector<Signature::Buffer>(31), .reports_faults = true}),
              throws("32 bindings"));
  EXPECT_THAT(load({.parameters = std::vector(513, DType::Int32)}), throws("513 scalar arguments"));
  EXPECT_THAT(load({.shared_bytes = 40'000}), throws("40000 bytes of shared memory"));
  driver->max_group_size = 64;
  EXPECT_THAT([&] { build(*backend, increment_kernel()); }, throws("has registers for 64"));
  driver->max_group_size = 1024;
  driver->simd_width = 64;
  EXPECT_THAT([&] { build(*backend, increment_kernel()); }, throws("SIMD groups of 64"));
}

}  // namespace
}  // namespace samebits::test
