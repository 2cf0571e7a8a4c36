#include "core/dtypes.h"

#include <algorithm>
#include <bit>

#include "core/fail.h"

namespace samebits {
namespace {

struct Traits {
  std::string_view name;
  std::size_t size;
  std::uint64_t highest_bits;
};

constexpr std::array<Traits, kDTypeCount> kTraits{{
    {"bool", 1, 1},
    {"int8", 1, INT8_MAX},
    {"int16", 2, INT16_MAX},
    {"int32", 4, INT32_MAX},
    {"int64", 8, INT64_MAX},
    {"uint8", 1, UINT8_MAX},
    {"uint16", 2, UINT16_MAX},
    {"uint32", 4, UINT32_MAX},
    {"uint64", 8, UINT64_MAX},
    {"float16", 2, 0x7C00},
    {"bfloat16", 2, 0x7F80},
    {"float32", 4, 0x7F80'0000},
    {"float64", 8, 0x7FF0'0000'0000'0000},
    {"float8_e4m3fn", 1, 0x7E},
    {"float8_e5m2", 1, 0x7C},
}};

const Traits& traits(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= kTraits.size()) fail<TypeError>("unsupported dtype code ", index);
  return kTraits[index];
}

DType promote_integers(DType a, DType b) {
  if (is_signed_integer(a) == is_signed_integer(b)) return std::max(a, b);
  const auto [signed_type, unsigned_type] = std::minmax(a, b);
  if (unsigned_type == DType::UInt64) {
    fail<TypeError>("no integer type holds both ", a, " and ", b, "; cast one of them with astype");
  }
  return integer_dtype(std::max(bit_width(signed_type), 2 * bit_width(unsigned_type)), true);
}

}  // namespace

std::string_view name(DType dtype) { return traits(dtype).name; }
std::size_t item_size(DType dtype) { return traits(dtype).size; }

DType dtype_named(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (traits(dtype).name == name) return dtype;
  }
  fail<TypeError>("unsupported dtype '", name, "'");
}

DType integer_dtype(int bits, bool is_signed) {
  const DType smallest = is_signed ? DType::Int8 : DType::UInt8;
  return static_cast<DType>(static_cast<int>(smallest) + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

std::uint64_t highest_bits(DType t) { return traits(t).highest_bits; }

std::uint64_t lowest_bits(DType t) {
  const std::uint64_t sign = std::uint64_t{1} << (bit_width(t) - 1);
  if (is_float(t)) return sign | highest_bits(t);
  return is_signed_integer(t) ? sign : 0;
}

DType result_type(DType a, DType b) {
  if (a == b) return a;
  if (is_float8(a) || is_float8(b)) {
    fail<TypeError>(a, " and ", b, " have no common type: float8 is never promoted, so cast one with astype");
  }
  if (is_integer(a) && is_integer(b)) return promote_integers(a, b);
  if (is_narrow_float(a) && is_narrow_float(b)) return DType::Float32;
  return std::max(a, b);  // the enumerators rise from bool through the integers to the wider floats
}

}  // namespace samebits
