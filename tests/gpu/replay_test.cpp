// Whole calls that are replayed: on the mock driver, and on a real GPU where there is one.
#include <gmock/gmock.h>

#include <thread>
#include <tuple>
#include <vector>

#include "device/shared_library.h"
#include "gpu/mock_device.h"
#include "module/module.h"
#include "samebits/samebits.hpp"
#include "support/arrays.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

Array seeded(const Shape& shape, std::uint64_t seed, Device device) {
  return random_array(DType::Float32, shape, Mix::Ordinary, seed, device);
}

/// Each round needs the whole of the one before, along both axes.
Array mix(Array x, const Scalar& scale, int rounds = 8) {
  for (int round = 0; round < rounds; ++round) x = (x - max(x, 0, true) - min(x, 1, true)) * scale;
  return x;
}

const auto kMix = [](const Array& x, const Scalar& scale) { return mix(x, scale); };

class Replays : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device = GetParam() == std::string_view("mock") ? mock_device().device : Device(GetParam());
    } catch (const DeviceError& error) {
      skip_for_lack_of("cuda", error.what());
    }
    mock_device().driver.calls.clear();
  }

  void TearDown() override {
    EXPECT_TRUE(device != mock_device().device || mock_device().driver.calls["launch_graph"] > 0);
  }

  Device device;
  Device reference{"reference"};
};

INSTANTIATE_TEST_SUITE_P(On, Replays, testing::Values("mock", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(Replays, FollowScalarsSizesAndAddresses) {
  const auto function = compile(kMix, {.shapeless = true});
  std::vector<Array> results;
  results.reserve(8);
  for (int i = 0; i < 8; ++i) results.push_back(function(seeded({40 + 2 * i, 64}, i, device), 0.5 + i));
  for (int i = 0; i < 8; ++i)
    EXPECT_TRUE(same_bits(results[i], mix(seeded({40 + 2 * i, 64}, i, reference), 0.5 + i)));
}

TEST_P(Replays, UpdateADonatedArrayInPlace) {
  const auto step = [](const Array& state, const Dim& row) {
    const Array updated = slice_update(state, {row}, sum(mix(state, 0.25), 0));
    return std::tuple(updated, max(updated, 0));
  };
  const auto function = compile(step, {.donate = {0}});
  Array state = seeded({40, 64}, 1, device);
  Array expected = seeded({40, 64}, 1, reference);
  const void* address = state.data();
  for (int row = 0; row < 5; ++row) {
    const auto [next, greatest] = function(state, row);
    state = next;
    expected = std::get<0>(step(expected, row));
    EXPECT_TRUE(same_bits(greatest, max(expected, 0)));
  }
  EXPECT_TRUE(same_bits(state, expected));
  EXPECT_EQ(state.data(), address);
}

TEST_P(Replays, WriteIntoOutputs) {
  const auto function = compile(kMix, {.shapeless = true});
  for (int i = 0; i < 4; ++i) {
    const std::vector outputs{seeded({40, 64}, 9, device)};
    function.into(outputs, seeded({40, 64}, i, device), 0.5);
    EXPECT_TRUE(same_bits(outputs[0], mix(seeded({40, 64}, i, reference), 0.5)));
  }
}

TEST_P(Replays, SkipEmptyLaunches) {
  const auto body = [](const Array& x, const Array& maybe_empty) {
    return std::tuple(mix(x, 0.5), -maybe_empty);
  };
  const auto function = compile(body, {.shapeless = true});
  for (const int size : {1, 0, 1, 0, 1, 0, 0}) {
    const auto [mixed, negated] = function(seeded({40, 64}, size, device), seeded({size}, 2, device));
    EXPECT_TRUE(same_bits(mixed, mix(seeded({40, 64}, size, reference), 0.5)));
    EXPECT_TRUE(same_bits(negated, -seeded({size}, 2, reference)));
  }
}

TEST_P(Replays, ReportFaultsAndNumbersThatDoNotFitAndGoOn) {
  const auto body = [](const Array& x, const Array& rows, const Dim& shift) {
    return take(mix(x, 0.5), rows + shift, 0);
  };
  const auto function = compile(body);
  const auto call = [&](std::int64_t shift) {
    const Array result = function(seeded({40, 64}, 1, device), astype(arange(3), DType::Int32), shift);
    device.synchronize();
    return result;
  };
  for (int shift = 0; shift < 3; ++shift) call(shift);
  EXPECT_THROW(call(39), IndexError);
  EXPECT_THROW(call(std::int64_t{1} << 40), ValueError);
  EXPECT_TRUE(same_bits(call(5), body(seeded({40, 64}, 1, reference), arange(3), 5)));
}

TEST_P(Replays, ServeSeveralThreads) {
  const auto function = compile(kMix, {.shapeless = true});
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int number = 0; number < 3; ++number) {
    threads.emplace_back([&, number] {
      const Array x = seeded({40 + 2 * number, 64}, number, device);
      const Array expected = mix(x.to(reference), 0.5 + number);
      for (int call = 0; call < 30; ++call) {
        EXPECT_TRUE(same_bits(function(x, 0.5 + number), expected));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

template <class... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
  int (*function)(Arguments...) = nullptr;
  device::SharedLibrary("the driver", {"libcuda.so.1"}, "").bind(function, name);
  EXPECT_EQ(function(arguments...), 0) << name;
}

using CudaReplays = Replays;
INSTANTIATE_TEST_SUITE_P(On, CudaReplays, testing::Values("cuda"));

TEST_P(CudaReplays, LeaveACallersGraphAsItWasCaptured) {
  void* context = nullptr;
  void* stream = nullptr;
  void* graph = nullptr;
  void* instance = nullptr;
  call_cuda("cuDevicePrimaryCtxRetain", &context, 0);
  call_cuda("cuCtxSetCurrent", context);
  call_cuda("cuStreamCreate", &stream, /*non-blocking*/ 1U);
  const auto function = compile(kMix, {.shapeless = true});
  const Array x = seeded({40, 64}, 1, device);
  const Array other = seeded({42, 64}, 2, device);
  const std::vector outputs{seeded({40, 64}, 3, device)};
  std::vector<Array> beside;
  {
    const StreamScope scope(device, stream);
    for (int call = 0; call < 3; ++call) function.into(outputs, x, 2.0);
    function(other, 1.0);
    device.synchronize();
    call_cuda("cuStreamBeginCapture_v2", stream, /*global mode*/ 0);
    function.into(outputs, x, 0.5);
    // Another thread records a graph of its own meanwhile.
    std::thread([&] {
      for (int call = 0; call < 3; ++call) beside.push_back(function(other, 1.5));
    }).join();
    call_cuda("cuStreamEndCapture", stream, &graph);
    for (int call = 0; call < 3; ++call) function.into(outputs, x, 3.0);
  }
  device.release_memory();
  call_cuda("cuGraphInstantiateWithFlags", &instance, graph, std::uint64_t{0});
  call_cuda("cuGraphLaunch", instance, stream);
  EXPECT_TRUE(same_bits(outputs[0], mix(x.to(reference), 0.5)));
  for (int call = 0; call < 3; ++call) beside.push_back(function(other, 1.5));
  for (const Array& result : beside) EXPECT_TRUE(same_bits(result, mix(other.to(reference), 1.5)));
  call_cuda("cuGraphExecDestroy", instance);
  call_cuda("cuGraphDestroy", graph);
  call_cuda("cuStreamDestroy_v2", stream);
}

class MockReplays : public testing::Test {
 protected:
  /// The launches of kernels and of graphs that `work` makes.
  template <class Work>
  std::pair<int, int> launches_of(const Work& work) {
    mock.calls.clear();
    work();
    return {mock.calls["launch"], mock.calls["launch_graph"]};
  }

  static constexpr std::pair kOneGraph{0, 1};
  MockDriver& mock = mock_device().driver;
  Device device = mock_device().device;
  Array x = seeded({40, 64}, 1, device);
};

TEST_F(MockReplays, FromTheSecondCallOnThereIsOneLaunch) {
  const auto function = compile(kMix, {.shapeless = true});
  EXPECT_EQ(launches_of([&] { function(x, 0.5); }), std::pair(function.kernel_count(x, 0.5), 0));
  for (int i = 0; i < 4; ++i) {
    const Array other = seeded({42 + 2 * i, 64}, i, device);
    EXPECT_EQ(launches_of([&] { function(other, 1.5 + i); }), kOneGraph);
    EXPECT_EQ(mock.calls["instantiate_graph"], i == 0 ? 1 : 0);
  }
}

TEST_F(MockReplays, AFewKernelsAreOnlyLaunched) {
  const auto function = compile([](const Array& a) { return mix(a, 0.5, 1); });
  const int count = function.kernel_count(x);
  ASSERT_LT(count, Module::kManyLaunches);
  function(x);
  mock.calls.clear();
  for (int call = 0; call < 3; ++call) function(x);
  EXPECT_THAT(mock.calls, testing::ElementsAre(testing::Pair("launch", 3 * count)));
}

TEST_F(MockReplays, APreparedFunctionReplaysItsFirstCall) {
  const auto function = compile(kMix, {.shapeless = true});
  function.prepare({{40, 46, {{0, 0}}}}, x, 0.5);
  const Array other = seeded({44, 64}, 2, device);
  EXPECT_EQ(
      launches_of([&] { EXPECT_TRUE(same_bits(function(other, 2.0), mix(other.to("reference"), 2.0))); }),
      kOneGraph);
  EXPECT_EQ(mock.calls["instantiate_graph"] + mock.calls["load_module"], 0);
}

TEST_F(MockReplays, ACallersCaptureGetsTheKernels) {
  static MockDriver::Stream stream;  // the device remembers it
  const auto function = compile(kMix, {.shapeless = true});
  const StreamScope scope(device, &stream);
  for (int call = 0; call < 2; ++call) function(x, 0.5);
  mock.begin_capture(stream);
  const auto captured = launches_of([&] { function(x, 0.5); });
  MockDriver::destroy(*mock.end_capture(stream));
  EXPECT_EQ(captured, std::pair(function.kernel_count(x, 0.5), 0));
  EXPECT_EQ(launches_of([&] { function(x, 0.5); }), kOneGraph);
}

TEST_F(MockReplays, ReleasingMemoryLeavesNothingOfThem) {
  const auto function = compile(kMix, {.shapeless = true});
  device.release_memory();
  const std::size_t free_bytes = mock.free_bytes;
  for (int round = 0; round < 2; ++round) {
    function(x, 0.5);
    EXPECT_EQ(launches_of([&] { function(x, 0.5); }), kOneGraph);
    device.release_memory();
    EXPECT_EQ(mock.free_bytes, free_bytes);
    EXPECT_THAT(mock.instances, testing::IsEmpty());
  }
}

TEST_F(MockReplays, WithoutRoomForTheWorkspaceTheKernelsRunOneByOne) {
  const auto function = compile(kMix, {.shapeless = true});
  device.release_memory();
  const std::size_t free_bytes = mock.free_bytes;
  function(x, 0.5);
  const std::size_t spare = std::exchange(mock.free_bytes, 0);
  const auto [kernels, graphs] =
      launches_of([&] { EXPECT_TRUE(same_bits(function(x, 0.5), mix(x.to("reference"), 0.5))); });
  mock.free_bytes += spare;
  EXPECT_GT(kernels, 0);
  EXPECT_EQ(graphs, 0);
  device.release_memory();
  EXPECT_EQ(mock.free_bytes, free_bytes);
}

TEST(EarlyStarts, KeepTheBits) {
  const auto body = [](const Array& a, const Array& rows) {
    const Array sums = cumulative_sum(mix(a, 0.5, 6), 1);
    return slice_update(a, {Slice{0, 3}}, softmax(take(sums, rows, 0), -1));
  };
  const auto function = compile(body, {.donate = {0}});
  const Array expected = body(seeded({40, 60}, 1, reference_device()), arange(3).to(reference_device()));
  for (const Device& device : devices_under_test()) {
    if (!device.name().starts_with("cuda")) continue;
    const Array x = seeded({40, 60}, 1, device);
    const Array rows = arange(3).to(device);
    EXPECT_THAT(function.source("cuda", x, rows), testing::HasSubstr("prefetch("));
    EXPECT_TRUE(same_bits(function(x, rows), expected));
  }
}

TEST(EarlyStarts, AreForTheBriefKernelsOfLongFunctions) {
  const Array x = seeded({40, 64}, 1, Device());
  const auto source = [&](int rounds, const char* target) {
    return compile([&](const Array& a) { return mix(a, 0.5, rounds); }).source(target, x);
  };
  const auto waits = testing::HasSubstr("wait_for_previous_kernel");
  EXPECT_THAT(source(16, "cuda"), testing::AllOf(waits, testing::Not(testing::HasSubstr("__restrict__"))));
  const auto large = compile([&](const Array& a) { return mix(broadcast_to(a, {1 << 18, 64}), 0.5, 16); });
  const std::string mixed = large.source("cuda", seeded({1, 64}, 1, Device()));
  EXPECT_THAT(mixed, testing::HasSubstr("__restrict__"));
  EXPECT_THAT(source(1, "cuda"), testing::Not(waits));
  EXPECT_THAT(source(16, "cuda:sm_80"), testing::Not(waits));
}

}  // namespace
}  // namespace samebits::test
