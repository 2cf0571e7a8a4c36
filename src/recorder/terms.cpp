#include <algorithm>
#include <bit>
#include <optional>

#include "core/dtypes.h"
#include "core/fail.h"
#include "samebits/kernel/recording.h"

namespace samebits::lang::recording {

Handle as_value(const AnyTerm& term, DType dtype, int lanes) {
  if (lanes < 1 || lanes > 16 || !std::has_single_bit(static_cast<unsigned>(lanes)))
    fail<TypeError>("a vector has 2, 4, 8 or 16 lanes, not ", lanes);
  if (const Scalar* number = std::get_if<Scalar>(&term)) {
    if (number->kind() == Scalar::Kind::Real && !is_float(dtype))
      fail<TypeError>("a real number cannot meet a value of ", dtype, ": convert the value with astype");
    return splat(constant(dtype, *number), lanes);
  }
  const Handle value = std::get<Handle>(term);
  if (dtype_of_value(value) != dtype) {
    fail<TypeError>("a kernel never mixes types, but ", dtype_of_value(value), " meets ", dtype,
                    ": convert one with astype");
  }
  if (lanes_of(value) != lanes && lanes_of(value) != 1)
    fail<TypeError>("these vectors differ in length: ", lanes_of(value), " and ", lanes);
  return splat(value, lanes);
}

std::vector<Handle> in_common(std::span<const AnyTerm> terms, int fewest_lanes) {
  std::optional<DType> dtype;
  int lanes = fewest_lanes;
  for (const AnyTerm& term : terms) {
    const Handle* value = std::get_if<Handle>(&term);
    if (value == nullptr) continue;
    dtype = dtype.value_or(dtype_of_value(*value));
    lanes = std::max(lanes, lanes_of(*value));
  }
  if (!dtype) fail<TypeError>("plain numbers alone have no dtype: make one of them a Value");
  std::vector<Handle> values;
  values.reserve(terms.size());
  for (const AnyTerm& term : terms) values.push_back(as_value(term, *dtype, lanes));
  return values;
}

}  // namespace samebits::lang::recording
