#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "device/webgpu/api.h"
#include "webgpu/webgpu_fixture.h"

namespace samebits::test {
namespace {

using kernel::Builder;
using kernel::Position;
using kernel::Space;
using kernel::Value;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

Value integer(Builder& b, std::int64_t value) { return b.integer({DType::Int32}, value); }

class WebGpuBackend : public WebGpuTest {
 protected:
  // to[group] = from[group] + parameter
  static const device::Executable& add() {
    static const auto& executable = *new auto([] {
      Builder b;
      const auto from = b.declare({.dtype = DType::Int32});
      const auto to = b.declare({.dtype = DType::Int32});
      const Value at = b.position(Position::Group);
      b.store(to, at, b.apply(Op::Add, {b.load(from, at), b.parameter(DType::Int32)}));
      return build(b);
    }());
    return *executable;
  }
};

TEST(WebGpuLibrary, AMissingOrForeignOneIsNamedWithTheCure) {
  using device::wgpu::Api;
  EXPECT_THAT([] { Api("/no/such/library.so"); },
              ThrowsMessage<DeviceError>(AllOf(HasSubstr("/no/such/library.so"), HasSubstr("pip install"))));
#if defined(__linux__)
  EXPECT_THAT([] { Api("libm.so.6"); }, ThrowsMessage<DeviceError>(HasSubstr("is not wgpu-native")));
#endif
  EXPECT_THAT([] { Api(SAMEBITS_OLD_WGPU_LIBRARY); },
              ThrowsMessage<DeviceError>(HasSubstr("is wgpu-native 27.0.4.0, but version 29 is needed")));
}

TEST_F(WebGpuBackend, RefusesAMissingOrdinal) {
  EXPECT_THAT([] { device::open_webgpu(99); }, ThrowsMessage<DeviceError>(HasSubstr("no webgpu:99")));
}

TEST_F(WebGpuBackend, CopiesAnySizeFromAnyOffset) {
  for (const std::size_t size : {0, 1, 3, 4, 7, 4099, (17 << 20) + 2}) {
    std::vector<std::uint8_t> bytes(size);
    for (std::size_t i = 0; i < size; ++i) bytes[i] = i % 251;
    const Buffer buffer = upload(bytes);
    for (std::size_t offset = 0; offset <= std::min<std::size_t>(size, 3); offset += 3) {
      std::vector<std::uint8_t> rest(size - offset);
      backend().download(*buffer, offset, std::as_writable_bytes(std::span(rest)));
      EXPECT_TRUE(std::equal(rest.begin(), rest.end(), bytes.begin() + offset)) << size << " from " << offset;
    }
  }
}

TEST_F(WebGpuBackend, KeepsTheOrderOfLaunchesAndUploadsWithOneBufferBoundTwice) {
  const Buffer total = upload<std::int32_t>({0});
  for (std::uint64_t i = 1; i <= 200; ++i) launch(add(), {total, total}, 1, {i});
  const Buffer copy = backend().allocate(4);
  launch(add(), {total, copy}, 1, {0});
  const std::array<std::int32_t, 1> later{-1};
  backend().upload(std::as_bytes(std::span(later)), *total);
  EXPECT_THAT(download<std::int32_t>(copy), ElementsAre(20100));
  EXPECT_THAT(download<std::int32_t>(total), ElementsAre(-1));
}

TEST_F(WebGpuBackend, ServesManyThreads) {
  std::vector<std::int32_t> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (std::uint64_t step = 0; step < results.size(); ++step) {
    threads.emplace_back([&results, step] {
      std::int32_t total = 0;
      for (int i = 0; i < 25; ++i) {
        const Buffer sum = backend().allocate(4);
        launch(add(), {upload<std::int32_t>({total}), sum}, 1, {step});
        total = download<std::int32_t>(sum)[0];
      }
      results[step] = total;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(results, ElementsAre(0, 25, 50, 75));
}

TEST_F(WebGpuBackend, FoldsAGridBeyondTheDispatchLimit) {
  constexpr int kGroups = 2 * 65535 + 7;
  Builder b;
  const auto counts = b.declare({.dtype = DType::Int32});
  const auto shared = b.declare({Space::Shared, DType::Int32, 2});
  const Value thread = b.position(Position::Thread);
  b.store(shared, thread, b.position(Position::GroupCount));
  b.barrier();
  const Value other = b.load(shared, b.apply(Op::Xor, {thread, integer(b, 1)}));
  b.atomic(Op::Add, counts, b.position(Position::Group), other);

  const Buffer buffer = upload(std::vector<std::int32_t>(kGroups + 4));
  launch(*build(b, 2), {buffer}, kGroups);
  std::vector<std::int32_t> expected(kGroups, 2 * kGroups);
  expected.resize(kGroups + 4);
  EXPECT_TRUE(download<std::int32_t>(buffer) == expected);
}

TEST_F(WebGpuBackend, ThreadsShareWordsOfSmallElementsAndSpareTheirNeighbours) {
  for (const DType dtype : {DType::UInt8, DType::UInt16}) {
    for (const int lanes : {1, 2, 4}) {
      // Each of 63 threads copies its lanes through every kind of memory, to one access further on.
      Builder b;
      const auto from = b.declare({.dtype = dtype});
      const auto to = b.declare({.dtype = dtype});
      const auto shared = b.declare({Space::Shared, dtype, 63 * lanes});
      const auto own = b.declare({Space::Private, dtype, lanes});
      const Value at = b.apply(Op::Multiply, {b.position(Position::Thread), integer(b, lanes)});
      b.store(own, integer(b, 0), b.load(from, at, lanes));
      b.store(shared, at, b.load(own, integer(b, 0), lanes));
      b.barrier();
      b.store(to, b.apply(Op::Add, {at, integer(b, lanes)}), b.load(shared, at, lanes));

      const std::size_t access = lanes * item_size(dtype);
      std::vector<std::uint8_t> input(63 * access);
      std::iota(input.begin(), input.end(), 1);
      std::vector<std::uint8_t> expected(68 * access, 0xEE);
      const Buffer output = upload(expected);
      launch(*build(b, 63), {upload(input), output}, 1);
      std::ranges::copy(input, &expected[access]);
      EXPECT_EQ(download<std::uint8_t>(output), expected) << name(dtype) << " x " << lanes;
    }
  }
}

TEST_F(WebGpuBackend, BindsAsManyBuffersAsItClaims) {
  Builder b;
  const auto total = b.declare({.dtype = DType::Int32});
  Value sum = integer(b, 0);
  std::vector<Buffer> buffers{backend().allocate(4)};
  while (std::ssize(buffers) < target().max_buffers) {
    sum = b.apply(Op::Add, {sum, b.load(b.declare({.dtype = DType::Int32}), integer(b, 0))});
    buffers.push_back(upload<std::int32_t>({1}));
  }
  b.store(total, integer(b, 0), sum);
  launch(*build(b), buffers, 1);
  EXPECT_THAT(download<std::int32_t>(buffers[0]), ElementsAre(target().max_buffers - 1));
}

TEST_F(WebGpuBackend, ReportsAFaultOnce) {
  Builder b;
  const auto fault = b.declare({Space::Fault, DType::Int32, kFaultSlotCount});
  b.store(fault, integer(b, kFaultFlag), integer(b, 1));
  b.store(fault, integer(b, kFaultIndex), integer(b, -9));
  b.store(fault, integer(b, kFaultExtent), integer(b, 5));
  launch(*build(b), {}, 1);
  EXPECT_THAT([] { backend().synchronize(); }, ThrowsMessage<IndexError>(HasSubstr("index -9")));
  launch(add(), {upload<std::int32_t>({1}), backend().allocate(4)}, 1, {1});
  EXPECT_NO_THROW(backend().synchronize());
}

TEST_F(WebGpuBackend, ALongLoopRunsToItsEndOrIsAnError) {
  Builder b;
  const auto out = b.declare({.dtype = DType::Int32});
  const Value last = b.variable(integer(b, 0));
  b.repeat(integer(b, 0), b.parameter(DType::Int32), integer(b, 1), [&](Value i) { b.write(last, i); });
  b.store(out, integer(b, 0), b.read(last));
  const auto loop = build(b);
  const Buffer result = backend().allocate(4);
  try {
    launch(*loop, {result}, 1, {100'000});
    EXPECT_THAT(download<std::int32_t>(result), ElementsAre(99'999));
  } catch (const DeviceError& error) {
    EXPECT_THAT(error.what(), HasSubstr("more loop iterations"));
  }
  launch(*loop, {result}, 1, {60'000});
  EXPECT_THAT(download<std::int32_t>(result), ElementsAre(59'999));
}

TEST_F(WebGpuBackend, BadInputIsAnExceptionAndQueuedWorkSurvives) {
  const Buffer value = upload<std::int32_t>({1});
  launch(add(), {value, value}, 1, {1});

  EXPECT_THAT([] { backend().compile({"fn broken( {", {}}); },
              ThrowsMessage<KernelError>(HasSubstr("broken")));
  EXPECT_THROW(backend().load("fn no_entry_point() {}", {}), KernelError);
  EXPECT_THROW(backend().load("", {.buffers = std::vector<Signature::Buffer>(2000)}), KernelError);
  EXPECT_THAT([] { backend().allocate(std::size_t{1} << 60); },
              ThrowsMessage<OutOfMemoryError>(HasSubstr("at most")));
  EXPECT_THROW(launch(add(), {value}, 1, {1}), KernelError);
  EXPECT_THAT([&] { launch(add(), {value, value}, std::int64_t{1} << 40, {1}); },
              ThrowsMessage<ValueError>(HasSubstr("groups is beyond")));
  EXPECT_THAT([&] { launch(add(), {value, value}, 1, std::vector<std::uint64_t>(10'000)); },
              ThrowsMessage<ValueError>(HasSubstr("scalar arguments")));

  EXPECT_THAT(download<std::int32_t>(value), ElementsAre(2));
}

TEST_F(WebGpuBackend, AnArrayBeyondTheBindingLimitIsRefusedByName) {
  if (backend().description().find("llvmpipe") == std::string::npos) {
    GTEST_SKIP() << "only Mesa's software driver has a limit small enough to reach";
  }
  const Buffer large = backend().allocate((128 << 20) + 4);
  EXPECT_THAT([&] { launch(add(), {large, large}, 1, {0}); },
              ThrowsMessage<ValueError>(HasSubstr("134217732 bytes is beyond the limit of 134217728")));
}

TEST_F(WebGpuBackend, AForkedChildGetsAnErrorAndTheParentGoesOn) {
  Buffer value = upload<std::int32_t>({1});
  launch(add(), {value, value}, 1, {1});
  const pid_t child = ::fork();
  if (child == 0) {
    const auto is_refused = [](const auto& call) {
      return testing::Value(call, ThrowsMessage<DeviceError>(HasSubstr("after a fork")));
    };
    const bool all_refused = is_refused([] { backend().allocate(4); }) &&
                             is_refused([&] { download<std::int32_t>(value); }) &&
                             is_refused([&] { launch(add(), {value, value}, 1, {1}); }) &&
                             is_refused([] { device::open_webgpu(0); });
    value.reset();
    ::_exit(all_refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(download<std::int32_t>(value), ElementsAre(2));
}

}  // namespace
}  // namespace samebits::test
