// After `prepare`, no call within the bounds traces or schedules anything.

#include <gmock/gmock.h>

#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"

namespace samebits {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Array ramp(std::int64_t rows, std::int64_t columns) {
  return test::random_array(DType::Float32, {rows, columns}, test::Mix::Ordinary, rows, Device());
}

/// Calls a function that must not need the compiler, even to find that it has the kernels already.
template <class F, class... Arguments>
Array call_prepared(const Compiled<F>& function, const Arguments&... arguments) {
  const std::int64_t traces = function.stats().traces;
  const schedule::ScopedPicker picker([](const schedule::Task& task) {
    ADD_FAILURE() << "a kernel was scheduled";
    return schedule::pick(task);
  });
  Array result = function(arguments...);
  EXPECT_EQ(function.stats().traces, traces);
  return result;
}

TEST(Prepare, CoversSizesThatVaryTogetherAndApart) {
  const auto body = [](const Array& x, const Array& y) { return sum(x * y, -1); };
  const auto function = compile(body, {.shapeless = true});
  function.prepare({{1, 3, {{0, 0}}}, {0, 40, {{0, -1}, {1, 1}}}}, ramp(2, 2), ramp(1, 2));
  for (int rows = 1; rows <= 3; ++rows) {
    for (int columns = 0; columns <= 40; ++columns) {
      const Array x = ramp(rows, columns);
      const Array y = ramp(1, columns);
      EXPECT_TRUE(test::same_bits(call_prepared(function, x, y), body(x.to("reference"), y.to("reference"))));
    }
  }
}

TEST(Prepare, LeavesOutWhatTheBodyRefusesAndDonatesNothing) {
  const auto body = [](const Array& cache, const Array& rows, const Dim& start) {
    return slice_update(cache, {Slice{start, start + rows.shape()[0]}}, rows);
  };
  const auto function = compile(body, {.shapeless = true, .donate = {0}});
  const Array cache = ramp(12, 8);
  function.prepare({{2, 6, {{1, 0}}}, {0, 11, {{2}}}}, cache, ramp(1, 8), 0);
  EXPECT_TRUE(test::same_bits(cache, ramp(12, 8)));
  for (int count = 2; count <= 6; ++count) {
    for (int start = 0; start + count <= 12; ++start) {
      EXPECT_TRUE(test::same_bits(call_prepared(function, ramp(12, 8), ramp(count, 8), start),
                                  body(cache.to("reference"), ramp(count, 8).to("reference"), start)));
    }
  }
  EXPECT_THROW(function(ramp(12, 8), ramp(6, 8), 11), ShapeError);
  EXPECT_THROW(function.prepare({{9, 11, {{2}}}}, cache, ramp(6, 8), 0), ShapeError);
}

TEST(Prepare, WhatIsPreparedOutlastsAFloodOfOtherTraces) {
  const auto function = compile([](const Array& x, const Dim& n) { return n.value() < 3 ? x : x + 1; });
  function.prepare({{0, 4, {{1}}}}, ramp(2, 2), 0);
  EXPECT_EQ(function.stats().traces, 5);
  for (int n = -300; n < 0; ++n) function(ramp(2, 2), n);
  for (int n = 0; n <= 4; ++n) call_prepared(function, ramp(2, 2), n);
}

TEST(Prepare, NamesWhatIsWrongWithTheBounds) {
  const auto body = [](const Array& x, const Dim& n, const Scalar&) { return x + n.value(); };
  const auto refuses = [&](const std::vector<Bounds>& bounds, const char* text, bool shapeless = true) {
    const auto function = compile(body, {.shapeless = shapeless});
    EXPECT_THAT([&] { function.prepare(bounds, ramp(2, 2), 0, 0.5); }, ThrowsMessage<Error>(HasSubstr(text)));
    EXPECT_EQ(function.stats().compiles, 0);
  };
  refuses({{3, 2, {{1}}}}, "hold no value");
  refuses({{1, 2, {}}}, "for no argument");
  refuses({{1, 2, {{3}}}}, "the call has 3 arguments");
  refuses({{1, 2, {{2}}}}, "neither an array nor an int64");
  refuses({{1, 2, {{1, 0}}}}, "has no axis 0");
  refuses({{1, 2, {{0}}}}, "need an axis");
  refuses({{1, 2, {{0, -3}}}}, "axis -3 of an array of shape (2, 2)");
  refuses({{-1, 2, {{0, 0}}}}, "cannot start at -1");
  refuses({{1, 2, {{0, 1}, {0, -1}}}}, "axis 1 of argument 0 has bounds twice");
  refuses({{1, 2, {{0, 0}}}}, "only if it is shapeless", false);
  refuses({{0, INT64_MAX, {{1}}}}, "more than 256 traces");
}

}  // namespace
}  // namespace samebits
