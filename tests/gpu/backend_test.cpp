// Kernels built by hand, run straight on each backend of the C family.
#include <gmock/gmock.h>

#include <map>
#include <thread>

#include "gpu/samples.h"
#include "samebits/error.h"
#include "support/host_gpus.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct BackendCase {
  const char* name;
  std::unique_ptr<device::Backend> (*open)();
};

void PrintTo(const BackendCase& backend, std::ostream* out) { *out << backend.name; }

const BackendCase kBackends[] = {
    {"cuda", [] { return device::open_cuda(0); }},
    {"hip", [] { return device::open_hip(0); }},
    {"cuda_on_host", open_cuda_on_host},
    {"hip_on_host_64", [] { return open_hip_on_host("gfx942"); }},
    {"hip_on_host_32", [] { return open_hip_on_host("gfx1100"); }},
    // A real Metal GPU may flush subnormals, so it is held to its probes by the conformance suite instead.
    {"metal_on_host", open_metal_on_host},
};

class GpuBackend : public testing::TestWithParam<BackendCase> {
 protected:
  void SetUp() override {
    static auto& opened = *new std::map<std::string, std::unique_ptr<device::Backend>>;
    try {
      if (!opened[GetParam().name]) opened[GetParam().name] = GetParam().open();
    } catch (const DeviceError& error) {
      skip_for_lack_of(GetParam().name, error.what());
      return;
    }
    backend = opened[GetParam().name].get();
  }

  void check(const Sample& sample) {
    const Signature signature = kernel::signature_of(sample.kernel);
    std::vector<std::shared_ptr<device::Storage>> storages;
    std::vector<device::Storage*> buffers;
    buffers.reserve(sample.before.size());
    for (std::size_t i = 0; i < sample.before.size(); ++i) {
      buffers.push_back(
          storages.emplace_back(upload(*backend, sample.before[i], signature.buffers[i].dtype)).get());
    }
    build(*backend, sample.kernel)
        ->launch({.buffers = buffers, .parameters = sample.parameters, .groups = sample.groups});

    for (std::size_t i = 0; i < buffers.size(); ++i) {
      const DType dtype = signature.buffers[i].dtype;
      const Bits actual = download(*backend, *buffers[i], dtype);
      for (std::size_t j = 0; j < actual.size(); ++j) {
        if (actual[j] == sample.after[i][j] ||
            (is_nan(actual[j], dtype) && is_nan(sample.after[i][j], dtype)))
          continue;
        ADD_FAILURE() << name(dtype) << " buffer " << i << ", element " << j << " of " << actual.size()
                      << std::hex << ": 0x" << actual[j] << ", expected 0x" << sample.after[i][j];
        break;
      }
    }
  }

  device::Backend* backend = nullptr;
};

TEST_P(GpuBackend, RunsEverySample) {
  const Target target = backend->claimed_target();
  for (const SampleMaker& maker : sample_makers()) {
    if (!maker.fits(target)) continue;
    SCOPED_TRACE(maker.name);
    EXPECT_NO_THROW(check(maker.make(target)));
  }
}

TEST_P(GpuBackend, ReportsAFaultOnce) {
  const Bits parameters{static_cast<std::uint32_t>(-9), 5};
  build(*backend, faulting_kernel())->launch({.parameters = parameters});
  EXPECT_THAT([&] { backend->synchronize(); },
              ThrowsMessage<IndexError>(HasSubstr("index -9 is out of range for an axis of size 5")));
  EXPECT_NO_THROW(backend->synchronize());
}

TEST_P(GpuBackend, WorksAfterRunningOutOfMemory) {
  EXPECT_THROW(backend->allocate(std::size_t{1} << 46), OutOfMemoryError);
  EXPECT_EQ(download(*backend, *upload(*backend, {1, 2, 3}, DType::Int16), DType::Int16), Bits({1, 2, 3}));
}

TEST_P(GpuBackend, MovesEmptyBuffersAndReadsFromAnOffset) {
  EXPECT_EQ(download(*backend, *upload(*backend, {}, DType::Int8), DType::Int8), Bits{});
  std::array<std::byte, 2> bytes{};
  backend->download(*upload(*backend, {1, 2, 3, 4}, DType::Int8), 1, bytes);
  EXPECT_EQ(bytes, (std::array{std::byte{2}, std::byte{3}}));
}

TEST_P(GpuBackend, AnUploadIntoReusedMemoryFollowsTheWorkStillOnIt) {
  const auto increment = build(*backend, increment_kernel());
  {
    const auto old = upload(*backend, Bits(128, 0), DType::Int32);
    for (int i = 0; i < 50; ++i) increment->launch({.buffers = std::array{old.get()}});
  }
  EXPECT_EQ(download(*backend, *upload(*backend, Bits(128, 7), DType::Int32), DType::Int32), Bits(128, 7));
}

TEST_P(GpuBackend, WorksFromManyThreads) {
  const auto increment = build(*backend, increment_kernel());
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (std::uint64_t start = 0; start < 4; ++start) {
    threads.emplace_back([&, start] {
      for (int round = 0; round < 10; ++round) {
        const auto buffer = upload(*backend, Bits(256, start), DType::Int32);
        for (int i = 0; i < 20; ++i) increment->launch({.buffers = std::array{buffer.get()}, .groups = 2});
        EXPECT_EQ(download(*backend, *buffer, DType::Int32), Bits(256, start + 20));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(GpuBackend, QuotesItsCompiler) {
  Source source{.text = "extern \"C\" __global__ kernel void samebits_kernel() { nonsense; }",
                .signature = {}};
  EXPECT_THAT([&] { backend->compile(source); }, ThrowsMessage<KernelError>(HasSubstr("error")));
}

TEST_P(GpuBackend, RefusesALaunchWithTheWrongArguments) {
  EXPECT_THAT([&] { build(*backend, increment_kernel())->launch({}); },
              ThrowsMessage<KernelError>(HasSubstr("arguments do not match")));
}

INSTANTIATE_TEST_SUITE_P(, GpuBackend, testing::ValuesIn(kBackends),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace samebits::test
