// Rotary position embedding. docs/numerics.md states the formula; changing it changes results.

#include <limits>
#include <span>
#include <vector>

#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "samebits/ops/neural.h"
#include "samebits/ops/operators.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

bool is_offset(const Operand& positions) { return !positions.is_array() || positions.array().ndim() == 0; }

void check_positions(const Array& x, const Operand& positions) {
  if (x.ndim() < 2)
    fail<ShapeError>("rope needs an axis of tokens before the last, but the shape is ", x.shape());
  if (!positions.is_array()) return;
  const Array& given = positions.array();
  if (given.dtype() == DType::Bool) fail<TypeError>("rope: positions are integers or floats, not bool");
  // A rank in between is refused, since (batch, length) would otherwise pass for (heads, length).
  bool fits = given.ndim() <= 1 || given.ndim() == x.ndim() - 1;
  for (int axis = -given.ndim(); fits && axis < 0; ++axis)
    fits = given.shape(axis) == x.shape(axis - 1) || given.shape(axis) == 1;
  if (!fits) {
    fail<ShapeError>("rope: positions of shape ", given.shape(), " do not fit the shape ", x.shape(),
                     "; give a vector along its last axis but one, or an array with each axis but its last");
  }
}

/// How many pairs turn.
Dim checked_pairs(const Array& x, const RopeOptions& options) {
  const auto& frequencies = options.frequencies;
  if (frequencies && frequencies->ndim() != 1)
    fail<ShapeError>("rope: frequencies are a vector, but their shape is ", frequencies->shape());
  const Dim dims = options.dims.value_or(frequencies ? frequencies->shape(0) * 2 : x.shape(-1));
  if (dims < 0 || dims > x.shape(-1) || dims % 2 != 0) {
    fail<ShapeError>("rope: cannot turn ", dims, " elements of the last axis of ", x.shape(),
                     "; their number must be even, and from 0 to its size");
  }
  if (frequencies && frequencies->shape(0) * 2 != dims)
    fail<ShapeError>("rope: ", frequencies->shape(0), " frequencies do not fit ", dims, " dims");
  return dims / 2;
}

/// The frequencies, or else their base.
Operand checked_spectrum(const RopeOptions& options) {
  if (options.frequencies) {
    if (options.base) fail<ValueError>("rope takes a base or frequencies, but not both");
    return *options.frequencies;
  }
  const Scalar base = options.base.value_or(10000.0);
  if (!(base > 0 && base <= std::numeric_limits<float>::max()))
    fail<ValueError>("rope: the base is ", base, ", but must be finite and above 0");
  return base;
}

Array frequencies_for(const Array& x, const Operand& spectrum, const Dim& pairs) {
  if (spectrum.is_array()) return astype(spectrum.array(), x.dtype());
  const Array numbers = primitive::iota(pairs, ops::index_dtype({pairs}), primitive::placement(x));
  return 1 / pow(spectrum, astype(numbers, x.dtype()) / pairs);
}

/// An offset is added exactly, so a token's position rounds alike wherever its chunk begins.
Array positions_for(const Array& x, const Operand& positions) {
  if (!is_offset(positions)) return astype(positions.array(), x.dtype());
  const Dim& length = x.shape(-2);
  const auto count_in = [&](DType dtype) { return primitive::iota(length, dtype, primitive::placement(x)); };
  if (positions.is_array()) {
    const Array& offset = positions.array();
    if (is_float(offset.dtype())) fail<TypeError>("rope: an offset is an integer, not ", offset.dtype());
    const DType dtype = bit_width(offset.dtype()) == 64 ? DType::Int64 : ops::index_dtype({length});
    return astype(count_in(dtype) + astype(offset, dtype), x.dtype());
  }
  if (positions.scalar().kind() != Scalar::Kind::Integer)
    fail<TypeError>("rope: an offset is an integer, not ", positions.scalar());
  const Dim offset = positions.scalar().to_dim();
  return astype(count_in(ops::index_dtype({offset, length, offset + length})) + offset, x.dtype());
}

/// Takes the pairs' first and second elements, and gives them turned.
std::vector<Array> turn(const std::vector<Array>& sides, const Array& cosines, const Array& sines) {
  const Array a = ops::to_working_float(sides[0]);
  const Array b = ops::to_working_float(sides[1]);
  return {ops::round_like(sides[0], a * cosines - b * sines),
          ops::round_like(sides[0], b * cosines + a * sines)};
}

Array turn_halves(const Array& x, const Array& cosines, const Array& sines) {
  return concat(turn(split(x, 2, -1), cosines, sines), -1);
}

Array turn_neighbours(const Array& x, const Array& cosines, const Array& sines) {
  Shape pairs = ops::with_size(x.shape(), x.ndim() - 1, cosines.shape(-1));
  pairs.emplace_back(2);
  return reshape(stack(turn(unstack(reshape(x, pairs), -1), cosines, sines), -1), x.shape());
}

}  // namespace

Array rope(const Array& x, const Operand& positions, const RopeOptions& options) {
  check_positions(x, positions);
  const std::vector<Operand> operands{x, positions, checked_spectrum(options), checked_pairs(x, options),
                                      options.amplitude};
  const auto body = [&](std::span<const Operand> given) {
    const Array& input = given[0].array();
    const Array wide = ops::to_working_float(input);
    const Dim pairs = given[3].scalar().to_dim();
    const Array tokens = expand_dims(positions_for(wide, given[1]), -1);
    if (pairs == 0) return Function::Results{{ops::round_like(input, wide)}};
    const Array angles = tokens * frequencies_for(wide, given[2], pairs);

    const int last = input.ndim() - 1;
    const Dim dims = pairs * 2;
    const auto turn_pairs = options.interleaved ? turn_neighbours : turn_halves;
    std::vector parts{
        turn_pairs(ops::narrow_axis(input, last, 0, dims), cos(angles) * given[4], sin(angles) * given[4])};
    if (dims < input.shape(last))
      parts.push_back(ops::narrow_axis(input, last, dims, input.shape(last) - dims));
    return Function::Results{{concat(parts, last)}};
  };
  return dispatch::fused(options.interleaved ? "rope interleaved" : "rope", operands, body)[0];
}

}  // namespace samebits
