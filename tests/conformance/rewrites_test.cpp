// The kinds of fault in cases_test.cpp, across dtypes: expressions that tempt a compiler or a driver.

#include "conformance/sweeps.h"

namespace samebits::test {
namespace {

#define EXPRESSION(...) outputs.push_back({#__VA_ARGS__, (__VA_ARGS__)})

void add_arithmetic(const Array& a, const Array& b, Outputs& outputs) {
  EXPRESSION(a + 0);
  EXPRESSION(0 - a);
  EXPRESSION(a * 0);
  EXPRESSION(a * 1);
  EXPRESSION(subtract(a, a));
  EXPRESSION((a + b) - b);
  EXPRESSION((a + 1) + 2);
  EXPRESSION(a * b + a);
  EXPRESSION(-(a - b));
  EXPRESSION(a + 1 > a);
  EXPRESSION(minimum(a, 0));
  EXPRESSION(maximum(0, a));
}

void add_float_arithmetic(const Array& a, const Array& b, Outputs& outputs) {
  EXPRESSION(a + -0.0);
  EXPRESSION(a / 3);
  EXPRESSION(a / 4);
  EXPRESSION(divide(a, a));
  EXPRESSION(a * b - b * b);
  EXPRESSION(a * 0.1 * 10);
  EXPRESSION(sqrt(a * a));
  EXPRESSION(1 / sqrt(a));
  EXPRESSION(a * inf);
  EXPRESSION(maximum(a, nan));
  EXPRESSION(minimum(a, inf));
  EXPRESSION(isnan(a - b));
  EXPRESSION(a - b != 0);
  EXPRESSION(a * b != a);
  EXPRESSION(-0.0 * a);
  EXPRESSION(where(a > 0, a, -inf));
  EXPRESSION(fma(a, b, 0));
  // A range that holds for every number says nothing about a NaN.
  EXPRESSION(abs(a) >= 0);
  EXPRESSION(-abs(a) < 2);
  EXPRESSION(copysign(a, 1) > -1);
  EXPRESSION(copysign(a, -1) <= 0);
  EXPRESSION(a * a >= 0);
  EXPRESSION(astype(abs(a), DType::UInt32));
}

void add_integer_arithmetic(const Array& a, const Array& b, Outputs& outputs) {
  const int width = bit_width(a.dtype());
  for (const int constant : {0, 1, 4, 7, -1, -4, width - 1, width}) {
    if (constant < 0 && is_unsigned_integer(a.dtype())) continue;
    outputs.push_back({cat("a // ", constant), floor_divide(a, constant)});
    outputs.push_back({cat("a % ", constant), a % constant});
    outputs.push_back(
        {cat("(a << ", constant, ") ^ (b >> ", constant, ")"), (a << constant) ^ (b >> constant)});
  }
  // Each wraps at its own width before the next reads it.
  EXPRESSION((a + b) >> 1);
  EXPRESSION(floor_divide(a * b, 3));
  EXPRESSION(abs(a) < 0);
  EXPRESSION(~a < b);
  EXPRESSION(astype(-a, DType::Float32));
  EXPRESSION(pow(a, 3));
}

TEST_P(DTypeConformance, TemptingRewrites) {
  const bool has_close_relative =
      dtype() == DType::Int16 || dtype() == DType::UInt8 || dtype() == DType::Float8E5M2;
  if (has_close_relative && is_sampled(device())) GTEST_SKIP() << "not in a simulated device's sample";
  const auto body = [](Inputs in) {
    const Array& a = in[0];
    const Array& b = in[1];
    Outputs outputs;
    EXPRESSION(where(a < b, a, b));
    EXPRESSION(where(a >= b, a, b));
    EXPRESSION(logical_not(a < b));
    EXPRESSION(not_equal(a, a));
    EXPRESSION(less_equal(a, a));
    EXPRESSION(astype(a == b, dtype()));
    for (const DType through : {DType::Bool, DType::Int8, DType::UInt32, DType::Float16, DType::BFloat16,
                                DType::Float32, DType::Float8E4M3FN}) {
      outputs.push_back({cat("there and back through ", through), astype(astype(a, through), dtype())});
    }
    if (dtype() == DType::Bool) return outputs;
    add_arithmetic(a, b, outputs);
    EXPRESSION(a * in.scalar(2) + in.scalar(2));
    (is_float(dtype()) ? add_float_arithmetic : add_integer_arithmetic)(a, b, outputs);
    return outputs;
  };
  Operands operands = binary_sweep(dtype(), device()).operands;
  operands.back() = is_float(dtype()) ? Scalar(0.1) : Scalar(100);
  Subject(device(), body).expect_conforms(operands);
}

TEST_P(Conformance, AWidenedIntegerComparesWithAConstant) {
  if (!has_dtype(device(), DType::Int64)) GTEST_SKIP() << "the device has no int64";
  const auto body = [](Inputs in) {
    Outputs outputs;
    for (const Array& wide : {astype(in[0], DType::Int64), astype(in[1], DType::Int64),
                              astype(in[0], DType::UInt64), astype(in[1], DType::UInt64)}) {
      EXPRESSION((wide <= 1) ^ (wide > 100));
      EXPRESSION((wide < 0x1'0000'0000) ^ (wide == 7));
      EXPRESSION(clip(wide, 2, 0x8000'0000) != 2);
    }
    return outputs;
  };
  const Bits bits = special_values(DType::Int32);
  Subject(device(), body).expect_conforms({from_bits(bits, DType::Int32), from_bits(bits, DType::UInt32)});
}

// Each has a kernel of its own, since a workaround that one of them sets off would shield the rest.
TEST_P(Conformance, AChoiceBetweenNegativeZeroAndOneKeepsTheSign) {
  using Choice = Array (*)(const Array&);
  std::vector<Choice> choices{
      [](const Array& x) { return where(x < 2, 1.0, -0.0); },
      [](const Array& x) { return where(x < 2, -0.0, 1.0); },
      [](const Array& x) { return where(x < 2, -1.0, -0.0); },
      [](const Array& x) { return -astype(x < 2, DType::Float32); },
      [](const Array& x) { return -0.0 - (astype(x, DType::Int32) == 3); },
      [](const Array& x) { return (x > 2) / -1; },
      [](const Array& x) { return astype(-astype(x < 2, DType::BFloat16), DType::Float32); },
      [](const Array& x) { return where(x < 2, full({}, INT32_MIN, DType::Int32), 0x3F80'0000); },
      [](const Array& x) { return astype(where(x < 2, full({}, -0.0, DType::BFloat16), 1), DType::Float32); },
  };
  if (has_dtype(device(), DType::Float64))
    choices.push_back([](const Array& x) { return where(x < 2, full({}, -0.0, DType::Float64), 1); });
  for (std::size_t i = 0; i < choices.size(); ++i) {
    SCOPED_TRACE(i);
    const Subject subject(device(), [&](Inputs in) { return Outputs{{"choice", choices[i](in[0])}}; });
    subject.expect_compiled({asarray({1.0F, 3.0F, 0.0F, 5.0F})});
  }
}

TEST_P(Conformance, MixedDTypesMeetInTheirCommonType) {
  std::vector<DType> dtypes = dtypes_of(device());
  std::erase_if(dtypes, is_float8);
  Operands operands;
  for (const DType dtype : dtypes)
    operands.emplace_back(random_array(dtype, {1001}, Mix::Wild, operands.size()));

  for (int first = 0; first < std::ssize(dtypes); first += is_sampled(device()) ? 4 : 1) {
    const auto body = [&](Inputs in) {
      Outputs outputs;
      for (int second = 0; second < std::ssize(dtypes); ++second) {
        const auto [low, high] = std::minmax(dtypes[first], dtypes[second]);
        if (is_signed_integer(low) && high == DType::UInt64) continue;
        if (!has_dtype(device(), result_type(low, high))) continue;
        outputs.push_back({cat(dtypes[first], " with ", dtypes[second]),
                           where(in[first] < in[second], in[first], in[second])});
      }
      return outputs;
    };
    Subject(device(), body).expect_compiled(operands);
  }
}

}  // namespace
}  // namespace samebits::test
