// Random programs must give the same bits compiled, eager and on the reference device. Every other
// program runs with random configurations of its schedules, in place of the heuristic's. So must their
// derivatives, and under vmap and scan they must have the bits of a loop. A file must keep those bits.
//
//   SAMEBITS_FUZZ_SEED     the first seed (default 0); give each process its own range to run in parallel
//   SAMEBITS_FUZZ_COUNT    how many seeds (default: a quick share that suits the device)
//   SAMEBITS_FUZZ_EAGER    one program in how many also runs eagerly (default: 1, or 8 on a slow compiler)
//   SAMEBITS_FUZZ_FORCED   one program in how many gets random configurations (default 2)
//   SAMEBITS_FUZZ_VERBOSE  1 prints each program before it runs, which finds one that crashes
//   SAMEBITS_TEST_DEVICES  such as "cpu,cuda"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/text.h"
#include "fuzz/program.h"
#include "support/arrays.h"

namespace samebits::fuzz {
namespace {

std::uint64_t from_environment(const char* variable, std::uint64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

std::uint64_t quick_count(const Device& device) {
  if (test::is_test_driver(device)) return 12;
  if (test::compiles_slowly(device)) return 24;
  return device == test::reference_device() ? 400 : 200;
}

/// `vary` may change each program, which it gets with its seed.
void check_programs(const Device& device, std::uint64_t count, void (*vary)(Program&, std::uint64_t)) {
  constexpr int kMostFailures = 5;
  const std::vector<DType> dtypes = test::dtypes_of(device);
  const std::uint64_t first = from_environment("SAMEBITS_FUZZ_SEED", 0);
  const std::uint64_t end = first + from_environment("SAMEBITS_FUZZ_COUNT", count);
  const bool is_verbose = from_environment("SAMEBITS_FUZZ_VERBOSE", 0) != 0;
  // Running eagerly compiles a kernel for each step.
  const std::uint64_t eager_period = std::max<std::uint64_t>(
      from_environment("SAMEBITS_FUZZ_EAGER", test::compiles_slowly(device) ? 8 : 1), 1);
  const std::uint64_t forced_period = std::max<std::uint64_t>(from_environment("SAMEBITS_FUZZ_FORCED", 2), 1);

  int failures = 0;
  std::int64_t compared_calls = 0;
  std::uint64_t seed = first;
  for (; seed < end && failures < kMostFailures; ++seed) {
    Program program = generate(seed, dtypes);
    vary(program, seed);
    if (is_verbose) std::fputs(cat("seed ", seed, '\n', program).c_str(), stderr);
    const bool also_eagerly = (seed + 1) % eager_period == 0;
    const auto schedule_seed = seed % forced_period == 0 ? std::optional(seed) : std::nullopt;
    const Verdict verdict = check(program, device, also_eagerly, schedule_seed);
    compared_calls += verdict.compared_calls;
    if (verdict.failure.empty()) continue;

    ++failures;
    const bool is_eager_fault = also_eagerly && check(program, device, false, schedule_seed).failure.empty();
    const auto failure_of = [&](const Program& candidate) {
      return check(candidate, device, is_eager_fault, schedule_seed).failure;
    };
    const Program small =
        shrink(program, [&](const Program& candidate) { return !failure_of(candidate).empty(); });
    ADD_FAILURE() << cat("SAMEBITS_FUZZ_SEED=", seed, " on ", device.name(), " shrinks to\n", small,
                         failure_of(small));
  }
  std::puts(cat(device.name(), ": ", seed - first, " programs, ", compared_calls, " calls compared, ",
                failures, " failed")
                .c_str());
  EXPECT_GT(compared_calls, 0);
}

class Fuzz : public testing::TestWithParam<Device> {};

TEST_P(Fuzz, RandomPrograms) {
  check_programs(GetParam(), quick_count(GetParam()), [](Program&, std::uint64_t) {});
}

TEST_P(Fuzz, TransformedPrograms) {
  check_programs(GetParam(), quick_count(GetParam()) / 3, [](Program& program, std::uint64_t seed) {
    using enum Transform;
    constexpr std::array kInTurn{Vjp, Vmap, Jvp, Scan, Vjp};
    program.transform = kInTurn.at(seed % kInTurn.size());
  });
}

TEST_P(Fuzz, ExportedPrograms) {
  check_programs(GetParam(), quick_count(GetParam()) / 6, [](Program& program, std::uint64_t seed) {
    program.is_exported = true;
    if (seed % 3 == 0) program.transform = seed % 2 == 0 ? Transform::Vjp : Transform::Scan;
  });
}

INSTANTIATE_TEST_SUITE_P(Devices, Fuzz, testing::ValuesIn(test::devices_under_test()),
                         [](const auto& info) { return test::test_name(info.param); });

TEST(Shrinking, LeavesOnlyTheStepThatMatters) {
  const auto has_softmax = [](const Program& program) {
    return to_string(program).find("= softmax(") != std::string::npos;
  };
  const std::vector<DType> dtypes = test::dtypes_of(test::reference_device());
  std::uint64_t seed = 0;
  Program program;
  while (program.values.size() < 10 || !has_softmax(program)) program = generate(seed++, dtypes);

  const Program small = shrink(program, has_softmax);
  EXPECT_EQ(small.values.size(), 2) << to_string(small);
  EXPECT_EQ(small.calls.size(), 1);
}

}  // namespace
}  // namespace samebits::fuzz
