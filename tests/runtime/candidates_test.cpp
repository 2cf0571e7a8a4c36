// Listing, picking and forcing a step's configurations.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "core/text.h"
#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"

namespace samebits {
namespace {

using schedule::Config;
using schedule::ScopedPicker;
using schedule::Task;

using Unary = Array (*)(const Array&);

Array scaled(const Array& x) { return x * 3 + 1; }
Array scaled_transpose(const Array& x) { return matrix_transpose(x) * 3; }
Array row_sums(const Array& x) { return sum(x, 1); }
Array column_sums(const Array& x) { return sum(x, 0); }
Array running_sums(const Array& x) { return cumulative_sum(x, 1); }
/// Every row shares the first.
Array dots_with_first_row(const Array& x) { return sum(x * slice(x, {Dim(0)}), 1); }
/// Four sweeps, of which the third does not read `x`, and a shared divisor.
Array above_a_share(const Array& x) {
  const Array p = softmax(x);
  return where(p >= max(p, -1, true) * 0.3, x, p);
}

Array small_array(const Shape& shape) {
  return test::random_array(DType::Float32, shape, test::Mix::Ordinary, 1);
}

/// Shows `visit` each step of the function as it is scheduled for `target`.
template <class Visit>
void for_each_task(Unary body, const Shape& shape, const char* target, bool shapeless, const Visit& visit) {
  const ScopedPicker picker([&](const Task& task) {
    visit(task);
    return schedule::pick(task);
  });
  EXPECT_FALSE(compile(body, {.shapeless = shapeless}).source(target, small_array(shape)).empty());
}

TEST(Candidates, AreDistinctAndStartWithThePickAndCanAllBeAskedFor) {
  const auto check = [](const Task& task) {
    const std::vector<Config> all = schedule::candidates(task);
    EXPECT_EQ(all.front(), schedule::pick(task));
    std::set<std::string> texts;
    for (const Config& config : all) texts.insert(to_string(config));
    EXPECT_EQ(texts.size(), all.size());
    for (std::uint64_t seed = 0; seed < 8; ++seed) {
      const Config drawn = schedule::random_candidate(task, seed);
      EXPECT_TRUE(texts.contains(to_string(drawn))) << to_string(drawn);
      EXPECT_EQ(schedule::nearest_candidate(task, drawn), drawn);
    }
  };
  for (const char* target : {"llvm", "cuda", "hip", "wgsl"}) {
    for (const bool shapeless : {false, true}) {
      SCOPED_TRACE(cat(target, shapeless ? ", shapeless" : ""));
      for (const Unary body : {scaled, scaled_transpose, running_sums})
        for_each_task(body, {20, 36}, target, shapeless, check);
      for_each_task(dots_with_first_row, {3, 6}, target, shapeless, check);
      for_each_task(column_sums, {2100, 2}, target, shapeless, check);
    }
  }
}

TEST(Candidates, EmittingThePickGivesTheUsualKernel) {
  for (const char* target : {"llvm", "cuda", "metal"}) {
    for (const Unary body : {scaled_transpose, above_a_share, column_sums, dots_with_first_row}) {
      const auto f = compile(body, {.shapeless = true});
      const Array x = small_array({20, 1152});
      const std::string usual = f.source(target, x);
      const ScopedPicker picker(schedule::pick);
      EXPECT_EQ(f.source(target, x), usual);
    }
  }
}

TEST(Candidates, AnInvalidConfigurationIsRefused) {
  for_each_task(scaled, {3}, "llvm", false, [](const Task& task) {
    Config too_wide = schedule::pick(task);
    std::ranges::find(too_wide.settings, "lanes", &Config::Setting::name)->value = 4;
    EXPECT_THAT([&] { schedule::emit(task, too_wide); },
                testing::ThrowsMessage<ValueError>(testing::HasSubstr("cpu_map lanes=4")));
    EXPECT_EQ(schedule::nearest_candidate(task, too_wide), schedule::pick(task));
    EXPECT_THROW(schedule::emit(task, {"cpu_map"}), ValueError);
    EXPECT_EQ(schedule::nearest_candidate(task, {"gpu_map"}), std::nullopt);
    EXPECT_EQ(schedule::nearest_candidate(task, {"no_such_schedule"}), std::nullopt);
  });
}

TEST(Candidates, ListingLeavesNoGuardAndAForcedChoiceLeavesItsOwn) {
  const auto f = compile(row_sums, {.shapeless = true});
  int scheduled = 0;
  std::optional<int> tile;
  const ScopedPicker picker([&](const Task& task) {
    ++scheduled;
    EXPECT_GT(schedule::candidates(task).size(), 1);
    return tile ? schedule::nearest_candidate(task, {"cpu_along_rows", {{"tile", *tile}}}).value()
                : schedule::pick(task);
  });
  const auto run = [](const auto& function, int length) {
    const Array x = small_array({3, length});
    EXPECT_TRUE(test::same_bits(function(x.to(Device("cpu"))), row_sums(x))) << length;
  };
  // Each of these has other candidates, since other tiles hold it.
  for (const int length : {300, 600, 1100}) run(f, length);
  EXPECT_EQ(scheduled, 1);

  tile = 512;
  const auto forced = compile(row_sums, {.shapeless = true});
  for (const int length : {300, 512}) run(forced, length);
  EXPECT_EQ(scheduled, 2);
  run(forced, 513);
  EXPECT_EQ(scheduled, 3);
}

/// A choice that the heuristic makes only for large arrays, or never.
struct Rare {
  Unary body;
  Shape shape;
  Config wish;
};

class ForcedCandidates : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (GetParam() == test::reference_device()) GTEST_SKIP() << "the reference has no schedules";
  }

  static void force(const Rare& rare, bool shapeless = false) {
    SCOPED_TRACE(to_string(rare.wish));
    int forced = 0;
    const Array x = small_array(rare.shape);
    const Array expected = rare.body(x);
    const Array there = x.to(GetParam());
    const ScopedPicker picker([&](const Task& task) {
      Config config = schedule::nearest_candidate(task, rare.wish).value();
      for (const auto& [name, value] : rare.wish.settings)
        EXPECT_EQ(config.find(name), value) << to_string(config);
      EXPECT_NE(config, schedule::pick(task));
      ++forced;
      return config;
    });
    EXPECT_TRUE(test::same_bits(compile(rare.body, {.shapeless = shapeless})(there), expected));
    EXPECT_EQ(forced, 1);
  }
};

TEST_P(ForcedCandidates, WhatOnlyLargeArraysGetRunsOnSmallOnes) {
  if (GetParam().name() == "cpu") {
    force({scaled, {4, 48}, {"cpu_map", {{"lanes", 16}, {"streams", 1}, {"piece", 64}}}});
    force({scaled_transpose, {7, 9}, {"cpu_transposing_map", {{"width", 4}, {"height", 8}}}});
    force({above_a_share, {3, 64}, {"cpu_along_rows", {{"lanes", 16}, {"streams", 1}, {"keeps_from", 1}}}},
          true);
    force({above_a_share, {3, 16}, {"cpu_short_rows", {{"specialises", 1}}}}, true);
    force({column_sums, {37, 3}, {"cpu_across_rows", {{"lanes", 2}, {"peels", 1}}}});
    force({column_sums, {2100, 9}, {"cpu_across_rows", {{"prefetches", 1}}}}, true);
    force({scaled_transpose, {70, 21}, {"cpu_transposing_map", {{"prefetches", 1}}}}, true);
    force({dots_with_first_row, {3, 40}, {"cpu_shared_rows", {{"lanes", 8}}}}, true);
    return;
  }
  force({scaled, {5, 77}, {"gpu_map", {{"threads", 64}, {"vectors", 4}}}});
  force({scaled_transpose, {7, 9}, {"gpu_transposing_map", {{"side", 4}}}});
  force({above_a_share, {2, 2100}, {"gpu_along_rows", {{"rounds", 1}, {"subwarps", 1}}}});
  force({above_a_share, {2, 2100}, {"gpu_along_rows", {{"rounds", 1}, {"subwarps", 1}, {"zigzags", 1}}}},
        true);
  force({column_sums, {2100, 3}, {"gpu_across_rows", {{"rounds", 1}, {"subwarps", 2}}}});
  force({running_sums, {3, 20}, {"scan_by_workgroup", {{"tiles", 2}}}});
  force({running_sums, {3, 1100}, {"scan_by_thread"}});
  if (GetParam().name().starts_with("webgpu")) return;  // its unrolling budget holds no tile in registers
  force({row_sums, {2, 3500}, {"gpu_along_rows", {{"tail", 512}}}});
}

TEST_P(ForcedCandidates, AClusterSharesAShortRow) {
  int largest_cluster = 1;
  {
    const ScopedPicker picker([&](const Task& task) {
      largest_cluster = task.target.max_cluster_size;
      return schedule::pick(task);
    });
    EXPECT_FALSE(compile(scaled).explain(small_array({1}).to(GetParam())).empty());
  }
  if (largest_cluster == 1) GTEST_SKIP() << "the device has no clusters";
  force({above_a_share,
         {3, 2100},
         {"gpu_along_rows", {{"cluster", 2}, {"caps_registers", 1}, {"rows_ahead", 1}}}});
  force({row_sums, {3, 50}, {"gpu_along_rows", {{"tile", 1024}, {"cluster", 4}}}}, true);
}

INSTANTIATE_TEST_SUITE_P(Devices, ForcedCandidates, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

}  // namespace
}  // namespace samebits
