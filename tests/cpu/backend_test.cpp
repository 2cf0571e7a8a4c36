// Launching, threads, forks and memory on the host.

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <fstream>
#include <thread>

#include "cpu/machines.h"
#include "device/host_memory.h"
#include "emit/emit.h"
#include "kernel/staged.h"
#include "samebits/error.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

using kernel::Builder;
using kernel::Position;
using kernel::Space;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Index = kernel::Staged<std::int32_t>;

constexpr std::int64_t kMuchWork = std::int64_t{1} << 30;

class CpuBackend : public testing::Test {
 protected:
  void SetUp() override {
    try {
      cpu = &machine_named("host");
    } catch (const DeviceError& error) {
      skip_for_lack_of("cpu", error.what());
    }
  }
  void TearDown() override { set_thread_count(usual_threads_); }

  std::shared_ptr<device::Executable> build(Builder& builder) const {
    const Source source = emit::source(builder.finish(), cpu->claimed_target());
    return cpu->load(cpu->compile(source), source.signature);
  }

  /// Each group writes a third of its position, by way of the end of a scratch array.
  [[nodiscard]] std::shared_ptr<device::Executable> thirds() const {
    Builder builder;
    const kernel::Staging staging(builder);
    builder.declare({Space::Scratch, DType::Int8});
    const kernel::MemoryId scratch = builder.declare({Space::Scratch, DType::Float32});
    const kernel::Value last = (Index(builder.parameter(DType::Int32)) - 1).value();
    const Index group(builder.position(Position::Group));
    builder.store(scratch, last, (convert<float>(group) / 3.0F).value());
    builder.store(builder.declare({Space::Buffer, DType::Float32}), group.value(),
                  builder.load(scratch, last));
    return build(builder);
  }

  [[nodiscard]] bool gives_thirds(const device::Executable& executable,
                                  std::int64_t scratch_elements = 10) const {
    const auto output = cpu->allocate(expected_.size() * sizeof(float));
    std::memset(output->address, 0xFF, output->size);
    executable.launch({std::array{output.get()}, std::array{static_cast<std::uint64_t>(scratch_elements)},
                       std::ssize(expected_), scratch_elements, kMuchWork});
    return std::memcmp(output->address, expected_.data(), output->size) == 0;
  }

  device::Backend* cpu = nullptr;

 private:
  int usual_threads_ = thread_count();
  std::vector<float> expected_ = [] {
    std::vector<float> values(50'001);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i) / 3;
    return values;
  }();
};

TEST_F(CpuBackend, RunsEveryGroupAtAnyThreadCountAndScratchSize) {
  const auto executable = thirds();
  for (const int threads : {1, 2, 7}) {
    set_thread_count(threads);
    EXPECT_EQ(thread_count(), threads);
    EXPECT_TRUE(gives_thirds(*executable));
    EXPECT_TRUE(gives_thirds(*executable, 1'000'000));
  }
  EXPECT_THROW(set_thread_count(0), ValueError);
  EXPECT_THROW(static_cast<void>(gives_thirds(*executable, std::int64_t{1} << 50)), OutOfMemoryError);
}

TEST_F(CpuBackend, IgnoresAndKeepsTheCallersRoundingMode) {
  const auto executable = thirds();
  std::fesetround(FE_UPWARD);
  const bool is_right = gives_thirds(*executable);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(is_right);
}

TEST_F(CpuBackend, ManyThreadsCompileAndLaunchAtOnce) {
  const auto shared = thirds();
  std::vector<std::thread> callers(6);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 3; ++i) EXPECT_TRUE(gives_thirds(*thirds()) && gives_thirds(*shared));
    });
  }
  for (std::thread& caller : callers) caller.join();
}

TEST_F(CpuBackend, AChildWorksAfterAForkInTheMiddleOfOtherThreadsWork) {
  const auto executable = thirds();
  std::atomic<bool> is_done = false;
  std::thread busy([&] {
    while (!is_done) EXPECT_TRUE(gives_thirds(*thirds()));
  });
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(gives_thirds(*executable));
    const pid_t child = fork();
    if (child == 0) _exit(gives_thirds(*executable) && gives_thirds(*thirds()) ? 0 : 1);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  is_done = true;
  busy.join();
}

TEST_F(CpuBackend, AFaultOnAnyThreadIsThrownAtOnce) {
  Builder builder;
  const kernel::Staging staging(builder);
  const kernel::MemoryId fault = builder.declare({Space::Fault, DType::Int32});
  const Index group(builder.position(Position::Group));
  builder.when((group == 900).value(), [&] {
    builder.store(fault, Index(0).value(),
                  builder.concat({Index(1).value(), group.value(), Index(12).value()}));
  });
  const auto executable = build(builder);
  for (const std::int64_t work : {std::int64_t{0}, kMuchWork}) {
    const auto launch = [&](int groups) { executable->launch({.groups = groups, .work = work}); };
    EXPECT_THAT([&] { launch(1000); },
                ThrowsMessage<IndexError>(HasSubstr("index 900 is out of range for an axis of size 12")));
    EXPECT_NO_THROW(launch(900));
  }
}

TEST_F(CpuBackend, MaskedLanesDoNotTouchTheNextPageAndNothingNeedsAlignment) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<std::byte*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_NONE), 0);
  for (const DType dtype : {DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64}) {
    Builder builder;
    const kernel::Staging staging(builder);
    const kernel::MemoryId memory = builder.declare({Space::Buffer, dtype});
    const Index first = Index(builder.position(Position::Group)) * 32;
    const kernel::Value mask = (first + Index(builder.ramp({DType::Int32, 32})) < 37).value();
    builder.store(memory, first.value(),
                  builder.apply(Op::Not, {builder.load(memory, first.value(), 32, mask)}), mask);
    const std::size_t size = 37 * item_size(dtype);
    std::memset(pages, 0, page);
    const auto storage = cpu->adopt(pages + page - size - 1, size, nullptr);
    build(builder)->launch({.buffers = std::array{storage.get()}, .groups = 3});
    EXPECT_EQ(std::count(pages, pages + page, std::byte{0xFF}), size);
  }
  munmap(pages, 2 * page);
}

TEST_F(CpuBackend, BadTextAndBadBinariesAreErrors) {
  EXPECT_THAT([&] { cpu->compile({"not LLVM", {}}); },
              ThrowsMessage<KernelError>(HasSubstr("could not read")));
  EXPECT_THAT([&] { cpu->compile({"", {}}); }, ThrowsMessage<KernelError>(HasSubstr("does not define")));
  EXPECT_THROW(cpu->load("", {}), KernelError);
  EXPECT_THROW(cpu->load("samebits_kernel_................", {}), KernelError);
  EXPECT_THAT([] { machine_named("mmx"); }, ThrowsMessage<DeviceError>(HasSubstr("SAMEBITS_CPU_FEATURES")));
  EXPECT_TRUE(gives_thirds(*thirds()));
}

TEST_F(CpuBackend, RunningOutOfMappingsIsAnError) {
  std::size_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
#ifdef __SANITIZE_ADDRESS__
  limit = 0;  // its allocator ends the process at the limit
#endif
  if (limit < 20'000 || limit > 2'000'000) GTEST_SKIP() << "there is no limit on mappings within reach";
  Builder builder;
  builder.store(builder.declare({Space::Buffer, DType::Int32}), builder.integer({DType::Int32}, 0),
                builder.position(Position::Group));
  const Source source = emit::source(builder.finish(), cpu->claimed_target());
  const std::string binary = cpu->compile(source);

  std::vector<std::shared_ptr<device::Executable>> kernels;
  while (kernels.size() < 5000) kernels.push_back(cpu->load(binary, source.signature));

  // Pages of alternating rights use up all but a hundred mappings, in far less time than kernels would.
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t pages = limit + 2;
  auto* filler =
      static_cast<std::byte*>(mmap(nullptr, pages * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::size_t i = 1; i < pages && mprotect(filler + i * page, page, PROT_READ) == 0;) i += 2;
  ASSERT_EQ(mprotect(filler, 100 * page, PROT_NONE), 0);
  EXPECT_THAT([&] { cpu->load(binary, source.signature); },
              ThrowsMessage<OutOfMemoryError>(HasSubstr("limit on memory mappings")));
  munmap(filler, pages * page);
  EXPECT_TRUE(gives_thirds(*thirds()));
}

TEST(HostMemory, IsAlignedAndWritableAtEverySize) {
  for (const std::size_t size : {0, 1, 128, 129, 1024, 1025, 32768, 32769, 2 << 20, (5 << 20) + 1}) {
    const auto storage = device::allocate_on_host(size);
    EXPECT_EQ(storage->size, size);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(storage->address) % 64, 0);
    std::memset(storage->address, 1, size);
  }
}

TEST(HostMemory, ReusesLargeBlocksUpToABound) {
  const std::byte* address = device::allocate_on_host(3'000'000)->address;
  EXPECT_EQ(device::allocate_on_host(3'000'001)->address, address);
  std::vector<std::shared_ptr<device::Storage>> untouched(40);
  for (auto& storage : untouched) storage = device::allocate_on_host(std::size_t{100} << 20);
  untouched.clear();
  EXPECT_LE(device::pooled_host_bytes(), std::size_t{2} << 30);
}

TEST(HostMemory, AbsurdSizesAreErrors) {
  for (const std::size_t size : {(std::size_t{1} << 47) - 1, std::size_t{1} << 62, SIZE_MAX}) {
    EXPECT_THAT([&] { device::allocate_on_host(size); },
                ThrowsMessage<OutOfMemoryError>(HasSubstr(std::to_string(size))));
  }
}

}  // namespace
}  // namespace samebits::test
