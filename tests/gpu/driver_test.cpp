// The host code that CUDA and HIP share, on a mock driver.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/targets.h"
#include "gpu/mock_driver.h"
#include "samebits/error.h"

namespace samebits::test {
namespace {

namespace driver = device::driver;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::ThrowsMessage;
using Stream = MockDriver::Stream;

constexpr std::size_t kMiB = 1 << 20;

class SharedHostCode : public testing::Test {
 protected:
  void run(device::Storage& buffer) const { kernel->launch({.buffers = std::array{&buffer}}); }

  void run_on(Stream& stream, device::Storage& buffer) {
    void* previous = gpu.exchange_stream(&stream);
    run(buffer);
    gpu.exchange_stream(previous);
  }

  std::shared_ptr<device::Storage> foreign(std::size_t size, std::shared_ptr<void> owner) {
    return gpu.adopt(foreign_memory.data(), size, std::move(owner));
  }

  MockDriver mock;
  Stream a;
  Stream b;
  alignas(16) std::array<std::byte, 16> foreign_memory{};
  driver::Gpu gpu{driver::Context(MockDriver::api(), "mock", 0),
                  {.target = cuda_target(), .max_threads = UINT32_MAX}};
  std::shared_ptr<device::Executable> kernel = gpu.load("", {.buffers = {{}}, .group_size = 128});

  // A Gpu is never destroyed outside tests, so what it still holds must go first.
  void TearDown() override {
    mock.synchronize_status = driver::kSuccess;
    gpu.synchronize();
  }
};

TEST_F(SharedHostCode, AWarmCallOnlyLaunches) {
  run(*gpu.allocate(1000));
  mock.calls.clear();
  for (int i = 0; i < 100; ++i) run(*gpu.allocate(1001));
  EXPECT_THAT(mock.calls, ElementsAre(Pair("launch", 100)));
  EXPECT_EQ(mock.launches.back().stream, &mock.legacy);
}

TEST_F(SharedHostCode, AKernelStartsEarlyOnlyIfItWaitsAndIsNotCaptured) {
  const auto buffer = gpu.allocate(16);
  run(*buffer);
  EXPECT_THAT(mock.launch_attributes, IsEmpty());

  kernel = gpu.load("", {.buffers = {{}}, .group_size = 64, .shared_bytes = 48, .starts_early = true});
  run_on(a, *buffer);
  EXPECT_THAT(mock.launch_attributes, ElementsAre(Pair(driver::kProgrammaticSerialization, 1)));
  EXPECT_EQ(mock.launches.back().stream, &a);
  EXPECT_EQ(mock.launches.back().group_size, 64);
  EXPECT_EQ(mock.launches.back().shared_bytes, 48);

  gpu.synchronize();
  mock.begin_capture(a);
  run_on(a, *buffer);
  MockDriver::destroy(*mock.end_capture(a));
  EXPECT_EQ(mock.launch_attributes.size(), 1);
}

TEST_F(SharedHostCode, PassesBuffersThenTheFaultRecordThenParameters) {
  const auto wide = gpu.load("", {.buffers = {{}, {}},
                                  .parameters = {DType::Int64},
                                  .reports_faults = true,
                                  .group_size = 64,
                                  .cluster_size = 16,
                                  .shared_bytes = 100'000});
  EXPECT_THAT(mock.function_attributes, ElementsAre(Pair(driver::kMaxDynamicSharedBytes, 100'000),
                                                    Pair(driver::kNonPortableClusterSize, 1)));
  const auto x = gpu.allocate(4);
  const auto y = gpu.allocate(0);
  mock.argument_count = 4;
  wide->launch(
      {.buffers = std::array{x.get(), y.get()}, .parameters = std::array{std::uint64_t{77}}, .groups = 32});
  const auto word = [](const void* address) { return reinterpret_cast<std::uintptr_t>(address); };
  const MockDriver::Launch& launch = mock.launches.at(0);
  EXPECT_THAT(launch.arguments, ElementsAre(word(x->address), word(y->address), word(mock.fault_record), 77));
  EXPECT_THAT((std::array{launch.groups, launch.group_size, launch.shared_bytes}),
              ElementsAre(32, 64, 100'000));
}

TEST_F(SharedHostCode, RestoresTheCallersContext) {
  MockDriver::current_context = &a;
  run(*gpu.allocate(4));
  gpu.synchronize();
  EXPECT_EQ(MockDriver::current_context, &a);
}

TEST_F(SharedHostCode, AStreamBelongsToTheThreadThatChoseIt) {
  EXPECT_EQ(gpu.exchange_stream(&a), nullptr);
  EXPECT_EQ(gpu.exchange_stream(&b), &a);
  std::thread([&] { EXPECT_EQ(gpu.stream(), nullptr); }).join();
  EXPECT_EQ(gpu.stream(), &b);
  EXPECT_EQ(gpu.exchange_stream(reinterpret_cast<void*>(driver::kLegacyStream)), &b);  // NOLINT(*-int-to-ptr)
  EXPECT_EQ(gpu.stream(), nullptr);
}

TEST_F(SharedHostCode, OrdersOnlyTheStreamsThatShareABuffer) {
  const auto x = gpu.allocate(4);
  const auto y = gpu.allocate(4);
  run_on(a, *x);
  run_on(b, *y);
  EXPECT_THAT(mock.launches[1].after, IsEmpty());
  a.is_destroyed = true;
  run_on(b, *x);
  EXPECT_THAT(mock.launches[2].after, Contains(0));
  run(*y);
  EXPECT_THAT(mock.launches[3].after, Contains(1));
  EXPECT_EQ(mock.calls["synchronize"], 0);
}

TEST_F(SharedHostCode, OrdersTheReuseOfABlockOnAnotherStream) {
  run_on(a, *gpu.allocate(4));
  run_on(b, *gpu.allocate(4));
  EXPECT_EQ(mock.calls["allocate"], 1);
  EXPECT_THAT(mock.launches[1].after, Contains(0));
}

TEST_F(SharedHostCode, PrefersABlockThatNeedsNoWait) {
  auto own = gpu.allocate(4);
  auto other = gpu.allocate(4);
  const std::byte* address = own->address;
  run(*own);
  run_on(a, *other);
  own.reset();
  other.reset();
  EXPECT_EQ(gpu.allocate(4)->address, address);
}

TEST_F(SharedHostCode, ScopesShareOneEvent) {
  const auto x = gpu.allocate(4);
  for (int i = 0; i < 100; ++i) run_on(a, *x);
  EXPECT_EQ(mock.calls["create_event"], 1);
}

TEST_F(SharedHostCode, HandsOverWithoutBlocking) {
  const auto x = gpu.allocate(4);
  const auto y = gpu.allocate(4);
  run(*x);
  run_on(a, *y);
  gpu.hand_over(&b);
  EXPECT_THAT(b.before, ElementsAre(0, 1));
  EXPECT_EQ(mock.calls["synchronize"], 0);
}

TEST_F(SharedHostCode, EmptiesThePoolBeforeGivingUp) {
  mock.free_bytes = 10 * kMiB;
  run(*gpu.allocate(6 * kMiB));
  const auto kept = gpu.allocate(8 * kMiB);
  EXPECT_EQ(mock.calls["free"], 1);
  EXPECT_THAT([&] { gpu.allocate(4 * kMiB); },
              ThrowsMessage<OutOfMemoryError>(HasSubstr("no room for 4194304 bytes")));
  EXPECT_THROW(gpu.allocate(SIZE_MAX), OutOfMemoryError);
  EXPECT_NO_THROW(run(*gpu.allocate(kMiB)));
}

TEST_F(SharedHostCode, ReleasesPooledMemoryOnceItsWorkIsOver) {
  mock.free_bytes = 10 * kMiB;
  const auto kept = gpu.allocate(kMiB);
  run_on(a, *gpu.allocate(6 * kMiB));
  EXPECT_EQ(mock.free_bytes, 3 * kMiB);
  gpu.release_memory();
  EXPECT_EQ(mock.free_bytes, 9 * kMiB);
}

TEST_F(SharedHostCode, ReleasesAnOwnerThatNoWorkUsesAtOnce) {
  const auto owner = std::make_shared<int>();
  foreign(4, owner);
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(SharedHostCode, SmallOwnersShareEventsAndDoNotPileUp) {
  const auto owner = std::make_shared<int>();
  for (int i = 0; i < 640; ++i) run(*foreign(4, owner));
  EXPECT_EQ(owner.use_count(), 641) << "the GPU has done none of the work";
  EXPECT_EQ(mock.calls["record_event"], 10);
  mock.finish_everything();
  for (int i = 0; i < 64; ++i) run(*foreign(4, owner));
  EXPECT_EQ(owner.use_count(), 65);
  gpu.synchronize();
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(SharedHostCode, ALargeOwnerGoesAsSoonAsTheNextComes) {
  const auto first = std::make_shared<int>();
  const auto second = std::make_shared<int>();
  run_on(a, *foreign(100 * kMiB, first));
  mock.finish_everything();
  run_on(a, *foreign(100 * kMiB, second));
  EXPECT_EQ(first.use_count(), 1);
  EXPECT_EQ(second.use_count(), 2);
}

TEST_F(SharedHostCode, AnOwnerMayItselfHoldABlock) {
  run(*foreign(4, gpu.allocate(4)));
  gpu.synchronize();
  gpu.allocate(4);
  EXPECT_EQ(mock.calls["allocate"], 1);
}

TEST_F(SharedHostCode, UnloadsAKernelOnlyAfterItsWork) {
  run(*gpu.allocate(4));
  kernel.reset();
  EXPECT_EQ(mock.calls["unload_module"], 0);
  gpu.synchronize();
  EXPECT_EQ(mock.calls["unload_module"], 1);
}

TEST_F(SharedHostCode, AGraphHoldsWhatItUsesUntilItIsDestroyed) {
  auto input = gpu.allocate(4);
  const std::byte* input_address = input->address;
  run(*input);
  mock.begin_capture(a);
  gpu.exchange_stream(&a);
  run(*input);
  for (int i = 0; i < 10; ++i) run(*gpu.allocate(kMiB));
  EXPECT_EQ(mock.calls["allocate"], 2) << "the temporaries share one block";
  const auto owner = std::make_shared<int>();
  run(*foreign(100 * kMiB, owner));
  gpu.load("", {});
  EXPECT_THAT([&] { gpu.synchronize(); }, ThrowsMessage<DeviceError>(HasSubstr("being captured")));
  EXPECT_THAT([&] { gpu.upload(foreign_memory, *input); },
              ThrowsMessage<DeviceError>(HasSubstr("being captured")));
  gpu.hand_over(&a);
  gpu.exchange_stream(nullptr);
  const auto graph = mock.end_capture(a);

  input.reset();
  kernel.reset();
  gpu.synchronize();
  const auto bystander = gpu.allocate(4);
  EXPECT_NE(bystander->address, input_address);
  EXPECT_EQ(mock.calls["unload_module"], 1);
  EXPECT_EQ(owner.use_count(), 2);

  MockDriver::destroy(*graph);
  gpu.synchronize();
  gpu.synchronize();
  EXPECT_EQ(gpu.allocate(4)->address, input_address);
  EXPECT_EQ(mock.calls["unload_module"], 2);
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(SharedHostCode, ReadingAndReleasingLeaveAnotherStreamsCaptureAlone) {
  const auto x = gpu.allocate(4);
  run_on(b, *x);
  run(*gpu.allocate(kMiB));
  mock.begin_capture(a);
  gpu.download(*x, 0, std::span(foreign_memory).first(4));
  EXPECT_EQ(mock.finished, 2);
  gpu.upload(std::span(foreign_memory).first(4), *x);
  gpu.release_memory();
  EXPECT_EQ(mock.calls["free"], 1);
  EXPECT_EQ(mock.calls["synchronize"], 0);
  mock.end_capture(a);
}

TEST_F(SharedHostCode, WorkFromBeforeACaptureIsAnErrorToReadAndNoReasonToSpoilIt) {
  const auto x = gpu.allocate(4);
  const auto other = gpu.allocate(4);
  gpu.exchange_stream(&a);
  run(*x);
  mock.begin_capture(a);
  std::thread([&] {
    const std::span<std::byte> bytes = std::span(foreign_memory).first(4);
    EXPECT_NO_THROW(gpu.download(*other, 0, bytes));
    EXPECT_THAT([&] { gpu.download(*x, 0, bytes); },
                ThrowsMessage<DeviceError>(HasSubstr("now being captured")));
  }).join();
  mock.end_capture(a);
  gpu.exchange_stream(nullptr);
}

TEST_F(SharedHostCode, WhereGraphsDropTheirUserObjectsWhatTheyUseIsKept) {
  driver::Gpu old_rocm(driver::Context(MockDriver::api(), "mock", 0),
                       {.target = hip_target(), .graphs_keep_user_objects = false});
  const auto launched = old_rocm.load("", {.buffers = {{}}});
  mock.begin_capture(a);
  old_rocm.exchange_stream(&a);
  launched->launch({.buffers = std::array{old_rocm.allocate(kMiB).get()}});
  old_rocm.exchange_stream(nullptr);
  MockDriver::destroy(*mock.end_capture(a));  // its instance lives on
  old_rocm.release_memory();
  EXPECT_EQ(mock.calls["free"], 0);
}

TEST_F(SharedHostCode, AsksTheDriverForTheLargestCluster) {
  mock.largest_cluster = 7;
  EXPECT_EQ(gpu.largest_cluster(*kernel), 7);
  EXPECT_THAT(mock.function_attributes, Contains(Pair(driver::kNonPortableClusterSize, 1)));
}

TEST_F(SharedHostCode, NamesWhatWentWrong) {
  const auto throws = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([] { driver::Context(MockDriver::api(), "mock", 1); },
              throws("no mock:1: the driver sees 1 GPU"));
  EXPECT_THAT([&] { gpu.adopt(foreign_memory.data() + 4, 4, nullptr); }, throws("a multiple of 16"));
  EXPECT_THAT([&] { gpu.load("", {.shared_bytes = 1 << 20}); }, throws("1048576 bytes of shared memory"));
  EXPECT_THAT([&] { gpu.load("", {.parameters = std::vector(600, DType::Int32)}); }, throws("600 arguments"));
  EXPECT_THAT(
      [&] {
        gpu.exchange_stream(reinterpret_cast<void*>(driver::kPerThreadStream));
      },  // NOLINT(*-int-to-ptr)
      throws("per-thread default stream"));
  const auto x = gpu.allocate(4);
  EXPECT_THAT([&] { kernel->launch({.buffers = std::array{x.get()}, .groups = 1 << 25}); },
              throws("launch at once"));
  mock.synchronize_status = 700;
  EXPECT_THAT([&] { gpu.synchronize(); },
              throws("mock:0 could not finish its work: mock trouble (error 700)"));
  mock.init_status = 100;
  EXPECT_THAT([] { driver::Context(MockDriver::api(), "mock", 0); }, throws("could not start the driver"));
}

TEST_F(SharedHostCode, AForkedChildGetsAnErrorAndMakesNoCall) {
  auto x = gpu.allocate(4);
  gpu.exchange_stream(&a);
  mock.calls.clear();
  const pid_t child = fork();
  if (child == 0) {
    const bool is_refused =
        testing::Value([&] { run(*x); }, ThrowsMessage<DeviceError>(HasSubstr("after a fork")));
    gpu.exchange_stream(nullptr);
    x.reset();
    kernel.reset();
    _exit(is_refused && mock.calls.empty() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_NO_THROW(run(*x));
  gpu.exchange_stream(nullptr);
}

}  // namespace
}  // namespace samebits::test
