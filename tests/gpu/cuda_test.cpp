// Streams, graphs and forks on a real NVIDIA GPU.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/driver/api.h"
#include "device/shared_library.h"
#include "gpu/samples.h"
#include "samebits/error.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

using device::driver::Handle;

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    try {
      static device::Backend* const opened = device::open_cuda(0).release();
      backend = opened;
    } catch (const DeviceError& error) {
      skip_for_lack_of("cuda", error.what());
      return;
    }
    Handle context = nullptr;
    call("cuDevicePrimaryCtxRetain", &context, 0);
    call("cuCtxSetCurrent", context);
    increment = build(*backend, increment_kernel());
  }

  template <class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    int (*function)(Arguments...) = nullptr;
    device::SharedLibrary("the driver", {"libcuda.so.1"}, "").bind(function, name);
    EXPECT_EQ(function(arguments...), 0) << name;
  }

  static Handle new_stream() {
    constexpr unsigned kNonBlocking = 1;
    Handle stream = nullptr;
    call("cuStreamCreate", &stream, kNonBlocking);
    return stream;
  }

  void add_one(device::Storage& buffer) const {
    increment->launch(
        {.buffers = std::array{&buffer}, .groups = static_cast<std::int64_t>(buffer.size / 4 / 128)});
  }

  device::Backend* backend = nullptr;
  std::shared_ptr<device::Executable> increment;
};

TEST_F(Cuda, OrdersABufferAcrossStreamsThatAreThenDestroyed) {
  constexpr int kCount = 1 << 22;
  const auto buffer = upload(*backend, Bits(kCount, 0), DType::Int32);
  for (int round = 0; round < 20; ++round) {
    Handle stream = new_stream();
    backend->exchange_stream(stream);
    for (int i = 0; i < 10; ++i) add_one(*buffer);
    backend->exchange_stream(nullptr);
    call("cuStreamDestroy_v2", stream);
    add_one(*buffer);
  }
  EXPECT_TRUE(download(*backend, *buffer, DType::Int32) == Bits(kCount, 220));
}

TEST_F(Cuda, AGraphKeepsItsKernelAndItsMemory) {
  const auto buffer = upload(*backend, Bits(128, 0), DType::Int32);
  add_one(*buffer);
  backend->synchronize();
  Handle stream = new_stream();
  backend->exchange_stream(stream);
  call("cuStreamBeginCapture_v2", stream, /*global mode*/ 0);
  add_one(*buffer);
  add_one(*backend->allocate(512 * 77));
  EXPECT_THROW(backend->synchronize(), DeviceError);
  Handle graph = nullptr;
  call("cuStreamEndCapture", stream, &graph);
  backend->exchange_stream(nullptr);

  Handle replay = nullptr;
  call("cuGraphInstantiateWithFlags", &replay, graph, std::uint64_t{0});
  call("cuGraphDestroy", graph);
  increment.reset();
  backend->synchronize();
  const auto bystander = upload(*backend, Bits(128 * 77, 5), DType::Int32);
  for (int i = 0; i < 3; ++i) call("cuGraphLaunch", replay, stream);
  EXPECT_EQ(download(*backend, *buffer, DType::Int32), Bits(128, 4));
  EXPECT_TRUE(download(*backend, *bystander, DType::Int32) == Bits(128 * 77, 5));
  call("cuGraphExecDestroy", replay);
}

TEST_F(Cuda, HoldsAForeignOwnerUntilItsWorkIsOver) {
  auto memory = upload(*backend, Bits(128, 0), DType::Int32);
  auto owner = std::make_shared<int>();
  add_one(*backend->adopt(memory->address, memory->size, owner));
  EXPECT_EQ(owner.use_count(), 2);
  EXPECT_EQ(download(*backend, *memory, DType::Int32), Bits(128, 1));
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(Cuda, LeavesTheThreadsContextAlone) {
  call("cuCtxSetCurrent", Handle{});
  add_one(*backend->allocate(512));
  Handle current = &current;
  call("cuCtxGetCurrent", &current);
  EXPECT_EQ(current, nullptr);
}

TEST_F(Cuda, NamesAMissingOrdinal) {
  EXPECT_THAT([] { device::open_cuda(99); },
              testing::ThrowsMessage<DeviceError>(testing::HasSubstr("no cuda:99")));
}

TEST_F(Cuda, AForkedChildCannotOpenItAfresh) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      device::open_cuda(0);
    } catch (const DeviceError& error) {
      _exit(std::string_view(error.what()).find("fork") == std::string_view::npos ? 1 : 0);
    }
    _exit(2);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace samebits::test
