#include "support/arrays.h"

#include <algorithm>
#include <ostream>

#include "core/dtypes.h"
#include "core/text.h"
#include "host/lanes.h"
#include "host/scalar.h"
#include "host/tensor.h"

namespace samebits {

void PrintTo(const Array& array, std::ostream* stream) { *stream << to_string(array); }
void PrintTo(const Device& device, std::ostream* stream) { *stream << device.name(); }
void PrintTo(const Dim& dim, std::ostream* stream) { *stream << to_string(dim); }
void PrintTo(DType dtype, std::ostream* stream) { *stream << name(dtype); }

}  // namespace samebits

namespace samebits::test {
namespace {

std::string describe(std::uint64_t bits, DType dtype) {
  testing::Message text;
  text << host::to_float<double>(host::cast(bits, dtype, DType::Float64)) << " (0x" << std::hex << bits
       << ")";
  return text.GetString();
}

}  // namespace

Array from_bits(const Bits& bits, DType dtype, const Shape& shape, Device device) {
  host::Tensor tensor = host::allocate(dtype, host::Sizes{std::ssize(bits)});
  host::store(bits, tensor, 0);
  return Array::from_bytes(tensor.bytes, dtype, shape, device);
}

Array from_bits(const Bits& bits, DType dtype) { return from_bits(bits, dtype, {bits.size()}); }

Array vector_of(const std::vector<double>& values, DType dtype) {
  Bits bits;
  for (const double value : values) bits.push_back(host::bits_of(value, dtype));
  return from_bits(bits, dtype);
}

Array random_array(DType dtype, const Shape& shape, Mix mix, std::uint64_t seed, Device device) {
  std::int64_t count = 1;
  for (const Dim& size : shape) count *= size.value();
  Random random(seed);
  return from_bits(random_values(dtype, count, mix, random), dtype, shape, device);
}

Bits bits_of(const Array& array) {
  // Read as unsigned, so that a bool that is neither 0 nor 1 shows.
  host::Tensor tensor = host::allocate(unsigned_twin(array.dtype()), host::Sizes{array.size().value()});
  array.copy_to(tensor.bytes);
  Bits bits(array.size().value());
  host::load(tensor, 0, bits);
  return bits;
}

testing::AssertionResult same_bits(const Array& actual, const Array& expected) {
  const DType dtype = expected.dtype();
  if (actual.dtype() != dtype || actual.shape() != expected.shape()) {
    return testing::AssertionFailure()
           << cat("got ", actual.dtype(), actual.shape(), ", expected ", dtype, expected.shape());
  }
  const Bits got = bits_of(actual);
  const Bits wanted = bits_of(expected);
  if (got == wanted) return testing::AssertionSuccess();

  constexpr int kMostShown = 4;
  std::int64_t differences = 0;
  std::string shown;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (is_nan(got[i], dtype) && is_nan(wanted[i], dtype))) continue;
    if (differences++ < kMostShown)
      shown += cat("\n  element ", i, ": got ", describe(got[i], dtype), ", expected ",
                   describe(wanted[i], dtype));
  }
  if (differences == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << cat(differences, " elements of ", dtype, expected.shape(), " differ",
                                            shown);
}

}  // namespace samebits::test
