// Command lists as CUDA graphs, on a mock driver.
#include <gmock/gmock.h>

#include <array>
#include <deque>
#include <vector>

#include "core/targets.h"
#include "gpu/mock_driver.h"
#include "samebits/error.h"

namespace samebits::test {
namespace {

using device::Command;
using device::driver::GraphCache;
using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using Recording = device::CommandList::Recording;
using Words = std::vector<std::uint64_t>;

class Graphs : public testing::Test {
 protected:
  /// A kernel that reads one buffer, writes another, and takes a number.
  std::shared_ptr<device::Executable> load(Signature signature = {}) {
    signature.buffers = {{}, {.is_written = true}};
    signature.parameters = {DType::Int64};
    return gpu.load(mock.binary_of({.argument_count = 3}), signature);
  }

  /// Buffers 0 and 1 are `x` and `y`, and the rest are temporaries. Word 0 is the groups and the elements.
  Command copy(int from, int to, int word = 0) const { return {kernel, {from, to}, {word}}; }

  bool replay(device::CommandList& list, const Words& words = {1},
              Recording recording = Recording::WhenWarm) {
    const auto graph = list.replay_for(words, recording);
    if (graph)
      graph->launch({std::array{x.get(), y.get()}, words, std::array<std::size_t, 3>{0, 512, 1024}, 4096});
    return graph != nullptr;
  }

  std::unique_ptr<device::CommandList> warm(const std::vector<Command>& commands, const Words& words = {1}) {
    auto list = gpu.command_list(commands);
    EXPECT_TRUE(replay(*list, words, Recording::Now));
    return list;
  }

  void TearDown() override {
    EXPECT_THAT(mock.graphs, IsEmpty());
    EXPECT_THAT(mock.instances, IsEmpty());
  }

  MockDriver mock;
  device::driver::Gpu gpu{device::driver::Context(MockDriver::api(), "mock", 0), {.target = cuda_target()}};
  std::shared_ptr<device::Executable> kernel = load();
  std::shared_ptr<device::Storage> x = gpu.allocate(4);
  std::shared_ptr<device::Storage> y = gpu.allocate(4);
};

TEST_F(Graphs, OnlyTheNodesWhoseArgumentsChangedAreUpdated) {
  const auto list = warm({copy(0, 2), copy(2, 3, 1), copy(3, 1)}, {1, 7});
  mock.calls.clear();
  replay(*list, {1, 7});
  EXPECT_THAT(mock.calls, ElementsAre(Pair("launch_graph", 1)));

  replay(*list, {1, 8});
  EXPECT_EQ(mock.calls["update_kernel_node"], 1);
  EXPECT_EQ(mock.last_replayed[1].arguments[2], 8);
  y = gpu.allocate(4);
  replay(*list, {1, 8});
  EXPECT_EQ(mock.calls["update_kernel_node"], 2);
  EXPECT_EQ(mock.last_replayed[2].arguments[1], reinterpret_cast<std::uintptr_t>(y->address));
  replay(*list, {5, 8});
  EXPECT_EQ(mock.last_replayed[1].groups, 5);
}

TEST_F(Graphs, TheWorkspaceComesBackFromAmongOthersOfItsSize) {
  auto other = gpu.allocate(4096);
  const auto list = warm({copy(0, 2), copy(2, 1)});
  other.reset();
  mock.calls.clear();
  replay(*list);
  EXPECT_THAT(mock.calls, ElementsAre(Pair("launch_graph", 1)));
}

TEST_F(Graphs, KernelsOverlapOnlyWhereTheirOrderCannotMatter) {
  const auto early = load({.starts_early = true});
  const auto faulting = load({.reports_faults = true});
  warm({copy(0, 2),
        copy(0, 3),
        {early, {2, 4}, {0}},
        copy(0, 2),
        {faulting, {2, 1}, {0}},
        {faulting, {2, 3}, {0}}});
  const MockDriver::Nodes& nodes = mock.last_replayed;
  EXPECT_THAT(nodes[1].after, IsEmpty());
  EXPECT_THAT(nodes[2].after, ElementsAre(Pair(0, true), Pair(1, true)));
  EXPECT_THAT(nodes[3].after, ElementsAre(Pair(2, false))) << "it overwrites what that one reads";
  EXPECT_THAT(nodes[5].after, ElementsAre(Pair(4, false)));
}

TEST_F(Graphs, ADriverWithoutProgrammaticEdgesGetsPlainOnes) {
  device::driver::Api old = MockDriver::api();
  old.add_edges = nullptr;
  device::driver::Gpu other(device::driver::Context(old, "mock", 0), {});
  const auto early = other.load("", {.buffers = {{.is_written = true}}, .starts_early = true});
  const auto list = other.command_list(std::vector<Command>(2, {early, {0}}));
  ASSERT_TRUE(list->replay_for(Words{1}, Recording::Now));
  EXPECT_THAT(mock.instances.begin()->second->at(1).after, ElementsAre(Pair(0, false)));
}

TEST_F(Graphs, ASkippedCommandHasNoNodeAndBreaksNoOrder) {
  Command optional = copy(2, 3);
  optional.elements = optional.groups = 1;
  const auto list = warm({copy(0, 2), optional, copy(2, 1)}, {1, 1});
  EXPECT_FALSE(replay(*list, {1, 0}));
  EXPECT_TRUE(replay(*list, {1, 0}));
  ASSERT_THAT(mock.last_replayed, SizeIs(2));
  EXPECT_THAT(mock.last_replayed[1].after, ElementsAre(Pair(0, false)));
  EXPECT_TRUE(replay(*list, {1, 1}));
  EXPECT_THAT(mock.last_replayed, SizeIs(3));
  EXPECT_FALSE(replay(*list, {0, 0}, Recording::Now));
}

TEST_F(Graphs, EachStreamHasItsOwnAndWaitsForSharedBuffers) {
  MockDriver::Stream stream;
  const auto list = warm({copy(0, 2), copy(2, 1)});
  gpu.exchange_stream(&stream);
  EXPECT_TRUE(replay(*list, {1}, Recording::Now));
  gpu.exchange_stream(nullptr);
  EXPECT_THAT(mock.instances, SizeIs(2));
  EXPECT_EQ(mock.launches[1].stream, &stream);
  EXPECT_THAT(mock.launches[1].after, Contains(0));

  // Now they share only the workspace.
  const std::array used{std::exchange(x, gpu.allocate(4)), std::exchange(y, gpu.allocate(4))};
  replay(*list);
  EXPECT_THAT(mock.launches[2].after, Contains(1));
}

TEST_F(Graphs, AForeignOwnerIsHeldUntilTheGraphHasRun) {
  alignas(16) std::array<std::byte, 16> memory{};
  const auto owner = std::make_shared<int>();
  x = gpu.adopt(memory.data(), memory.size(), owner);
  warm({copy(0, 1)});
  x.reset();
  EXPECT_EQ(owner.use_count(), 2);
  gpu.synchronize();
  EXPECT_EQ(owner.use_count(), 1);
}

TEST_F(Graphs, NoneIsLaunchedIntoACaptureButOtherStreamsGoOn) {
  MockDriver::Stream stream;
  gpu.exchange_stream(&stream);
  auto list = warm({copy(0, 1)});
  gpu.synchronize();
  mock.begin_capture(stream);
  EXPECT_FALSE(replay(*list, {1}, Recording::Now));
  gpu.exchange_stream(nullptr);
  EXPECT_TRUE(replay(*list, {1}, Recording::Now));
  list.reset();
  MockDriver::destroy(*mock.end_capture(stream));
}

TEST_F(Graphs, AListKeepsOnlyItsLatestVariants) {
  std::deque<MockDriver::Stream> streams(3 * GraphCache::kMaxVariants);
  const auto list = gpu.command_list(std::array{copy(0, 1)});
  for (MockDriver::Stream& stream : streams) {
    gpu.exchange_stream(&stream);
    for (int call = 0; call < 3; ++call) replay(*list);
  }
  gpu.exchange_stream(nullptr);
  EXPECT_LE(mock.instances.size(), GraphCache::kMaxVariants);
  EXPECT_LE(mock.calls["instantiate_graph"], GraphCache::kMaxVariants + 2) << "it stops recording in vain";
}

TEST_F(Graphs, ADeviceKeepsOnlySoManyNodes) {
  struct Nothing final : device::Replay {
    void launch(const Arguments& /*arguments*/) override {}
  };
  const std::array lists{gpu.command_list({}), gpu.command_list({}), gpu.command_list({})};
  GraphCache cache;
  const auto find = [&](int list, Recording recording, std::size_t nodes = GraphCache::kMaxNodes / 2) {
    return std::weak_ptr(
        cache.find(*lists[list], {}, recording, {nodes, [] { return std::make_shared<Nothing>(); }}));
  };
  const auto first = find(0, Recording::Now);
  const auto second = find(1, Recording::Now);
  find(0, Recording::WhenWarm);
  EXPECT_FALSE(find(2, Recording::Now).expired());
  EXPECT_FALSE(first.expired());
  EXPECT_TRUE(second.expired());
  EXPECT_TRUE(find(1, Recording::Now, GraphCache::kMaxNodes + 1).expired());
}

TEST_F(Graphs, ADriverThatRefusesIsAskedLessAndLess) {
  mock.instantiate_status = device::driver::kOutOfMemory;
  const auto list = gpu.command_list(std::array{copy(0, 1)});
  for (int call = 0; call < 100; ++call) EXPECT_FALSE(replay(*list));
  EXPECT_LE(mock.calls["instantiate_graph"], 7);
}

TEST_F(Graphs, AFailedLaunchQueuesNothingAndLeavesNoNodeStale) {
  const auto list = warm({copy(0, 2, 1), copy(2, 1, 1)}, {1, 7});
  EXPECT_THROW(replay(*list, {std::uint64_t{1} << 31, 7}), ValueError);
  mock.update_status = 1;
  EXPECT_THROW(replay(*list, {1, 8}), DeviceError);
  EXPECT_THAT(mock.launches, SizeIs(1));
  mock.update_status = device::driver::kSuccess;
  replay(*list, {1, 8});
  for (const MockDriver::Node& node : mock.last_replayed) EXPECT_EQ(node.arguments[2], 8);
}

}  // namespace
}  // namespace samebits::test
