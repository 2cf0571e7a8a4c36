// A module and a device are all that it takes to run a function.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>

#include "core/targets.h"
#include "runtime/modules.h"
#include "samebits/samebits.hpp"
#include "support/arrays.h"

namespace samebits {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Body, class... Arguments>
Module module_of(const Body& body, CompileOptions options, const Arguments&... arguments) {
  const auto function = compile(body, std::move(options));
  return function.with_call(
      [&](const Function::Call& call) {
        return test::TracedCall(function.function(), call).compile(detail::Access::state(Device())->target());
      },
      arguments...);
}

executor::Program load(Module module) {
  registry::CompileCounters counters;
  return {std::move(module), *detail::Access::state(Device()), counters};
}

Array seeded(const Shape& shape, std::uint64_t seed, DType dtype = DType::Float32) {
  return test::random_array(dtype, shape, test::Mix::Ordinary, seed, Device());
}

Array run_on(const executor::Program& program, const std::vector<Operand>& arguments) {
  return program.call({.arguments = arguments}).front();
}

TEST(Module, OutlivesItsFunctionAndServesOtherSizes) {
  const auto body = [bias = seeded({6}, 1)](const Array& x, const Scalar& scale) {
    return softmax(x * scale + bias, 0);
  };
  const Module module = module_of(body, {.shapeless = true}, seeded({40, 6}, 2), 0.5);
  EXPECT_EQ(module.constants.size(), 1);
  const executor::Program program = load(module);
  const Array x = seeded({41, 6}, 3);
  EXPECT_TRUE(test::same_bits(run_on(program, {x, 3.0}), body(x, 3.0)));
}

TEST(Module, RefusesACallOutsideItsConventionOrGuards) {
  const auto body = [](const Array& x, const Dim& n) { return n < 5 ? x + 1 : x - 1; };
  const Array x = seeded({4, 4}, 1);
  const executor::Program program = load(module_of(body, {}, x, 2));
  EXPECT_TRUE(test::same_bits(run_on(program, {x, 4}), x + 1));

  const std::vector<std::vector<Operand>> misfits{
      {x, 5}, {x, 2.0}, {x, true}, {x}, {x, x}, {seeded({4, 5}, 1), 2}, {astype(x, DType::Int32), 2}};
  for (const std::vector<Operand>& arguments : misfits)
    EXPECT_THAT([&] { run_on(program, arguments); }, ThrowsMessage<ValueError>(HasSubstr("not traced for")));
  EXPECT_THAT([&] { run_on(program, {matrix_transpose(x), 2}); },
              ThrowsMessage<ValueError>(HasSubstr("layouts")));
}

TEST(Module, SaysWhereEachSymbolComesFrom) {
  const Array x = slice(seeded({6, 8}, 1), {Slice{1}, Slice{.step = 2}});
  const std::string text = to_string(
      module_of([](const Array& a, const Scalar& s) { return a * s; }, {.shapeless = true}, x, 0.5));
  EXPECT_THAT(text,
              HasSubstr("s0 = size 0 of argument 0\ns1 = size 1 of argument 0\ns2 = value of argument 1\n"
                        "s3 = offset of array 0\ns4 = buffer size of array 0\n"
                        "s5 = stride 0 of array 0\ns6 = stride 1 of array 0\n"));
}

TEST(Module, CarriesWhatFillsItsTables) {
  const auto body = [](const Array& x) { return tanh(x); };
  const Array x = seeded({1 << 20}, 1, DType::BFloat16);
  const Module module = module_of(body, {}, x);
  EXPECT_EQ(module.tables.size(), 1);
  EXPECT_TRUE(test::same_bits(run_on(load(module), {x}), body(x.to(test::reference_device()))));
}

TEST(Arena, AChainOfTemporariesTakesTurnsInTwoSlots) {
  const auto body = [](Array x) {
    for (int i = 0; i < 20; ++i) x = cumulative_sum(x) / 8;
    return x;
  };
  const Array x = seeded({16}, 1);
  const Module module = module_of(body, {}, x);
  EXPECT_EQ(module.launches.size(), 40);
  EXPECT_EQ(module.kernels.size(), 2);
  EXPECT_EQ(module.arena.size(), 2 + module.results.size());
  EXPECT_TRUE(test::same_bits(run_on(load(module), {x}), body(x)));
}

/// The most slots that are allocated at once.
std::ptrdiff_t most_live_slots(const Module& module) {
  std::ptrdiff_t most = 0;
  for (int launch = 0; launch < std::ssize(module.launches); ++launch) {
    const auto is_live = [&](const Module::Slot& slot) {
      return slot.first_launch <= launch && launch <= slot.last_launch;
    };
    most = std::max(most, std::ranges::count_if(module.arena, is_live));
  }
  return most;
}

TEST(Arena, ALongSumOfTemporariesKeepsFewAlive) {
  using Term = Array (*)(const Array&);
  const std::array<Term, 3> terms{
      [](const Array& x) { return cumulative_sum(x, 1); },
      [](const Array& x) { return tanh(matrix_transpose(cumulative_sum(x, 0))); },
      [](const Array& x) { return slice_update(x, {Dim(0)}, 1); },
  };
  const Array x = seeded({256, 256}, 1);
  for (const Term term : terms) {
    const auto body = [&](const Array& first) {
      Array total = first;
      for (int i = 2; i < 30; ++i) total = total + term(first * i);
      return total;
    };
    // Eager execution holds the total, the product, the term and the next total.
    for (const bool shapeless : {false, true})
      EXPECT_LE(most_live_slots(module_of(body, {.shapeless = shapeless}, x)), 5);
  }
}

TEST(Arena, ASlotGrowsToItsLargestTemporary) {
  const auto body = [](const Array& a, const Array& b) {
    return sum(cumulative_sum(b + sum(cumulative_sum(a))));
  };
  const Module module = module_of(body, {.shapeless = true}, seeded({400}, 1), seeded({400}, 2));
  EXPECT_THAT(to_string(module), HasSubstr(" or "));
  const Array a = seeded({330}, 3);
  const Array b = seeded({500}, 4);
  EXPECT_TRUE(test::same_bits(run_on(load(module), {a, b}), body(a, b)));
}

}  // namespace
}  // namespace samebits
