#include "samebits/random.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/access.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/checks.h"
#include "ops/gumbel.h"
#include "ops/philox.h"
#include "ops/ranges.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"

namespace samebits::random {
namespace {

using enum DType;
/// The low and high halves of a 64-bit value.
using Words = std::array<Array, 2>;

/// The counter's last word. It keeps a key's draws apart from the keys that are derived from it.
enum class Purpose : std::uint8_t { Draw, Split, FoldIn };

Words words_of(std::string_view caller, const Operand& value, std::optional<Device> device) {
  if (!value.is_array()) {
    if (value.scalar().kind() == Scalar::Kind::Real)
      fail<TypeError>(caller, " takes an integer, not ", value.scalar());
    constexpr std::int64_t kWord = std::int64_t{1} << 32;
    // Above int64, the signed integer with the same bits has the same words.
    const Dim integer = detail::Access::is_above_int64(value.scalar())
                            ? Dim(detail::Access::integer(value.scalar()))
                            : value.scalar().to_dim();
    return {full({}, integer % kWord, UInt32, device),
            astype(full({}, integer / kWord, Int32, device), UInt32)};
  }
  const Array& integers = value.array();
  if (!is_integer(integers.dtype())) fail<TypeError>(caller, " takes integers, not ", integers.dtype());
  // A shift by the width or more leaves the sign, so narrower integers extend as they should.
  return {astype(integers, UInt32), astype(integers >> 32, UInt32)};
}

Shape batch_of(std::string_view caller, const Array& key) {
  if (key.dtype() != UInt32)
    fail<TypeError>(caller, ": a key is uint32, not ", key.dtype(), "; make one with random.key");
  if (key.ndim() == 0 || key.shape(-1) != 2)
    fail<ShapeError>(caller, ": a key's last axis has size 2, but the shape is ", key.shape());
  return {key.shape().begin(), key.shape().end() - 1};
}

/// `shape` is the batch's, perhaps with more axes of size 1.
Words encrypt(const Array& key, const Shape& shape, const Words& counter, Purpose purpose) {
  const auto word = [&](std::uint32_t value) { return full({}, value, UInt32, primitive::placement(key)); };
  const auto half = [&](int index) { return reshape(slice(key, {ellipsis, index}), shape); };
  const auto block = ops::philox({counter[0], counter[1], word(0), word(static_cast<std::uint32_t>(purpose))},
                                 {half(0), half(1)});
  return {block[0], block[1]};
}

/// A block for each row-major position in `shape`, so that no draw depends on another.
Words draw(std::string_view caller, const Array& key, const Shape& shape, Purpose purpose = Purpose::Draw) {
  Shape key_shape = batch_of(caller, key);
  key_shape.resize(key_shape.size() + shape.size(), 1);
  ops::check_shape(caller, shape);
  ops::check_rank(caller, key_shape.size());
  const Dim count = ops::product(shape);
  const Array positions =
      reshape(primitive::iota(count, ops::index_dtype({count}), primitive::placement(key)), shape);
  return encrypt(key, key_shape, words_of(caller, positions, std::nullopt), purpose);
}

Array joined(const Words& words) { return astype(words[0], UInt64) << 32 | astype(words[1], UInt64); }

/// The bits of a float's significand, the implicit one included.
int precision_of(std::string_view caller, DType dtype) {
  switch (dtype) {
    case Float64: return 53;
    case Float32: return 24;
    case Float16: return 11;
    case BFloat16: return 8;
    case Float8E4M3FN: return 4;
    case Float8E5M2: return 3;
    default: fail<TypeError>(caller, " makes floats, not ", dtype);
  }
}

/// Whether a range may end here. That includes the power of two just past the largest finite value.
bool is_within_reach(const Scalar& bound, DType dtype) {
  double limit = 0x1p128;
  if (dtype == Float64) limit = std::numeric_limits<double>::max();
  if (dtype == Float16 || dtype == Float8E5M2) limit = 0x1p16;
  if (dtype == Float8E4M3FN) limit = 464;  // it has no infinity, so a greater bound rounds to NaN
  return bound >= -limit && bound <= limit;
}

/// Multiples of 2^-precision in [0, 1), as float32 if that holds them.
Array fractions(const Words& words, int precision) {
  const Array integers = precision > 24 ? astype(joined(words) >> (64 - precision), Float64)
                                        : astype(words[0] >> (32 - precision), Float32);
  return integers * std::ldexp(1.0, -precision);
}

/// For the Gumbel-max trick. Rare tokens win where `tail` is near 0, and there floats resolve all 32 bits.
Array gumbel(const Array& word) {
  const Array tail = minimum(fma(astype(word, Float32), 0x1p-32, 0x1p-33), 1 - 0x1p-24);
  return -log(-log1p(-tail));
}

}  // namespace

Array key(const Operand& seed, std::optional<Device> device) {
  const Words words =
      words_of("random.key", seed.is_array() && device ? Operand(seed.array().to(*device)) : seed, device);
  return stack({words[0], words[1]}, -1);
}

Array split(const Array& key, const Dim& count) {
  const Words words = draw("random.split", key, {count}, Purpose::Split);
  return stack({words[0], words[1]}, -1);
}

Array fold_in(const Array& key, const Operand& data) {
  constexpr std::string_view kName = "random.fold_in";
  const Words words =
      encrypt(key, batch_of(kName, key), words_of(kName, data, primitive::placement(key)), Purpose::FoldIn);
  return stack({words[0], words[1]}, -1);
}

Array bits(const Array& key, const Shape& shape, DType dtype) {
  if (!is_unsigned_integer(dtype)) fail<TypeError>("random.bits makes unsigned integers, not ", dtype);
  const Words words = draw("random.bits", key, shape);
  return dtype == UInt64 ? joined(words) : astype(words[0], dtype);
}

Array uniform(const Array& key, const Shape& shape, DType dtype, const Scalar& low, const Scalar& high) {
  const int precision = precision_of("random.uniform", dtype);
  if (!(low <= high)) fail<ValueError>("random.uniform: the range from ", low, " to ", high, " is empty");
  if (!is_within_reach(low, dtype) || !is_within_reach(high, dtype))
    fail<ValueError>("random.uniform: the range from ", low, " to ", high, " does not fit in ", dtype);
  const Array u = fractions(draw("random.uniform", key, shape), precision);
  const Array values =
      astype(ops::overflows(high - low, dtype) ? ops::at_half_scale(u, high / 2 - low / 2, low)
                                               : fma(u, high - low, low),
             dtype);
  // Rounding may reach `high`.
  return minimum(values, nextafter(full({}, high, dtype, primitive::placement(key)), low));
}

Array normal(const Array& key, const Shape& shape, DType dtype) {
  const int precision = std::max(precision_of("random.normal", dtype), 24);
  // Odd multiples of 2^-precision in (-1, 1): exact, symmetric, and short of erfinv's poles.
  const Array centred =
      fma(fractions(draw("random.normal", key, shape), precision), 2, std::ldexp(1.0, -precision) - 1);
  return astype(erfinv(centred) * std::numbers::sqrt2, dtype);
}

Array categorical(const Array& key, const Array& logits) {
  constexpr std::string_view kName = "random.categorical";
  const Shape batch = batch_of(kName, key);
  const Shape& shape = logits.shape();
  if (batch.size() >= shape.size() || !std::equal(batch.begin(), batch.end(), shape.begin())) {
    fail<ShapeError>(kName, ": keys of shape ", key.shape(), " do not fit logits of shape ", shape);
  }
  if (!is_float(logits.dtype())) fail<TypeError>(kName, ": logits are floats, not ", logits.dtype());
  if (shape.back() == 0)
    fail<ValueError>(kName, ": logits of shape ", shape, " leave nothing to choose from");

  const Array word = draw(kName, key, {shape.begin() + std::ssize(batch), shape.end()})[0];
  return argmax(ops::to_working_float(logits) + gumbel(word), -1);
}

}  // namespace samebits::random

samebits::Array samebits::ops::gumbel_noise(const Array& key, const Array& positions) {
  constexpr std::string_view kName = "random.categorical";
  Shape key_shape = random::batch_of(kName, key);
  key_shape.resize(positions.ndim(), 1);
  const random::Words counter = random::words_of(kName, positions, std::nullopt);
  return random::gumbel(random::encrypt(key, key_shape, counter, random::Purpose::Draw)[0]);
}
