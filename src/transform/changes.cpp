#include "core/fail.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "transform/transform.h"

namespace samebits::transform {

Array spread(const Array& x, const Dim& size) { return primitive::broadcast(x, joined({size}, x.shape())); }

Array or_zeros(const std::optional<Array>& change, const Array& value) {
  if (change) return *change;
  return zeros(value.shape(), ops::working_float(value.dtype()), primitive::placement(value));
}

Arrays in_dtypes_of(const Arrays& values, const Changes& changes) {
  Arrays arrays;
  arrays.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::optional<Array>& change = changes[i];
    arrays.push_back(change ? astype(*change, values[i].dtype()) : zeros_like(values[i]));
  }
  return arrays;
}

Changes as_changes(std::string_view what, const Arrays& given, const Arrays& values) {
  if (given.size() != values.size())
    fail<TypeError>(what, " must be ", values.size(), " arrays, but are ", given.size());
  Changes changes(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!is_float(values[i].dtype())) continue;
    if (given[i].shape() != values[i].shape())
      fail<ShapeError>(what, ": number ", i, " must have shape ", values[i].shape(), ", not ",
                       given[i].shape());
    if (!is_float(given[i].dtype()))
      fail<TypeError>(what, ": number ", i, " must be ", values[i].dtype(), ", not ", given[i].dtype());
    changes[i] = astype(given[i], ops::working_float(values[i].dtype()));
  }
  return changes;
}

}  // namespace samebits::transform
