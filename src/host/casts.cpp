#include <algorithm>
#include <cmath>

#include "host/lanes.h"
#include "host/scalar.h"
#include "math/narrow_dtypes.h"
#include "math/scalar.h"

namespace samebits::host {
namespace {

using math::format_of;

std::uint64_t truncate_and_saturate(double value, DType to) {
  if (std::isnan(value)) return 0;
  const bool is_signed = is_signed_integer(to);
  const double limit = std::ldexp(1.0, bit_width(to) - (is_signed ? 1 : 0));
  if (value >= limit) return highest_bits(to);
  if (value <= (is_signed ? -limit : 0.0)) return lowest_bits(to);
  if (!is_signed) return static_cast<std::uint64_t>(value);
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) & bit_mask(to);
}

/// `read(i)` gives the exact value of element i as int64, uint64, float or double.
template <class Read>
void convert_to(DType to, Read read, std::span<std::uint64_t> results) {
  using Value = decltype(read(0));
  const auto each = [&](auto convert) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = convert(read(i));
  };
  if (to == DType::Bool) {
    each([](Value x) { return to_bits(x != 0); });
  } else if (to == DType::Float32) {
    each([](Value x) { return to_bits(static_cast<float>(x)); });
  } else if (to == DType::Float64) {
    each([](Value x) { return to_bits(static_cast<double>(x)); });
  } else if (is_float(to)) {
    each([format = format_of(to)](math::Scalar<Value> x) {
      if constexpr (std::is_same_v<Value, float>) {
        return math::narrow(x, format).value();
      } else {
        return math::narrow(math::round_to_odd(x), format).value();
      }
    });
  } else if constexpr (std::is_integral_v<Value>) {
    each([mask = bit_mask(to)](Value x) { return static_cast<std::uint64_t>(x) & mask; });
  } else {
    each([to](Value x) { return truncate_and_saturate(x, to); });
  }
}

std::uint64_t largest_finite_bits(DType dtype) {
  return dtype == DType::Float8E4M3FN ? highest_bits(dtype) : highest_bits(dtype) - 1;
}

double value_of(std::uint64_t bits, DType dtype) {
  return to_float<double>(cast(bits, dtype, DType::Float64));
}

}  // namespace

void cast_lanes(DType from, DType to, const std::uint64_t* source, std::span<std::uint64_t> results) {
  if (from == DType::Float64) {
    convert_to(to, [&](std::size_t i) { return to_float<double>(source[i]); }, results);
  } else if (from == DType::Float32) {
    convert_to(to, [&](std::size_t i) { return to_float<float>(source[i]); }, results);
  } else if (is_float(from)) {
    const auto widen = [&, format = format_of(from)](std::size_t i) {
      return math::widen(math::Scalar(static_cast<std::uint32_t>(source[i])), format).value();
    };
    convert_to(to, widen, results);
  } else if (is_signed_integer(from)) {
    convert_to(
        to, [&, width = bit_width(from)](std::size_t i) { return sign_extend(source[i], width); }, results);
  } else {
    convert_to(to, [&](std::size_t i) { return source[i]; }, results);
  }
}

std::uint64_t saturating_cast(std::uint64_t bits, DType from, DType to) {
  const std::uint64_t plain = cast(bits, from, to);
  if (is_float(to)) {
    const double value = value_of(bits, from);
    if (std::isnan(value) || std::isfinite(value_of(plain, to))) return plain;
    const std::uint64_t sign = value < 0 ? std::uint64_t{1} << (bit_width(to) - 1) : 0;
    return sign | largest_finite_bits(to);
  }
  if (!is_integer(from) || !is_integer(to)) return plain;
  if (is_signed_integer(from) && sign_extend(bits, bit_width(from)) < 0) {
    return sign_extend(bits, bit_width(from)) < sign_extend(lowest_bits(to), bit_width(to)) ? lowest_bits(to)
                                                                                            : plain;
  }
  return std::min(bits, highest_bits(to));
}

}  // namespace samebits::host
