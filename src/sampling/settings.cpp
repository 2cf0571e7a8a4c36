#include "sampling/settings.h"

#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/working_float.h"
#include "samebits/function.h"
#include "samebits/ops.h"

namespace samebits::sampling {
namespace {

bool contains(const Range& range, const Scalar& value) {
  return (range.includes_low ? value >= range.low : value > range.low) && value <= range.high;
}

}  // namespace

void check_logits(std::string_view caller, const Array& logits) {
  if (!is_float(logits.dtype())) fail<TypeError>(caller, ": logits are floats, not ", logits.dtype());
  if (logits.ndim() == 0) fail<ShapeError>(caller, ": logits need an axis of tokens, but their shape is ()");
  if (logits.shape(-1) == 0)
    fail<ValueError>(caller, ": logits of shape ", logits.shape(), " leave nothing to choose from");
}

void check_fit(std::string_view caller, std::string_view name, const Operand& setting, const Array& logits) {
  if (!setting.is_array()) return;
  const Array& array = setting.array();
  if (array.dtype() == DType::Bool) fail<TypeError>(caller, ": ", name, " holds numbers, not bool");
  bool fits = array.ndim() < logits.ndim();
  for (int axis = 0; fits && axis < array.ndim(); ++axis)
    fits = array.shape(axis) == logits.shape(axis) || array.shape(axis) == 1;
  if (!fits && array.size() != 1) {
    fail<ShapeError>(caller, ": ", name, " has the shape ", array.shape(),
                     ", but its axes must be leading axes of the logits' ", logits.shape(), ", or of size 1");
  }
}

void check_setting(std::string_view caller, std::string_view name, const Operand& setting, const Range& range,
                   const Array& logits) {
  check_fit(caller, name, setting, logits);
  if (!setting.is_array()) {
    if (!contains(range, setting.scalar()))
      fail<ValueError>(caller, ": ", name, " is ", setting.scalar(), ", but must be ", range.description);
  } else if (!is_tracing()) {
    const std::vector<double> values = elements_of(setting.array());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (contains(range, values[i])) continue;
      fail<ValueError>(caller, ": element ", i, " of ", name, " is ", Scalar(values[i]), ", but must be ",
                       range.description);
    }
  }
}

std::vector<double> elements_of(const Array& setting) {
  // The interpreter has float64, which a GPU may lack.
  return astype(setting.to(Device("reference")), DType::Float64).to_vector<double>();
}

Array by_row(const Array& setting, const Array& logits) {
  Shape shape = setting.shape();
  shape.resize(logits.ndim(), 1);
  return reshape(setting, shape);
}

Operand factor_by_row(const Operand& setting, const Array& logits) {
  return setting.is_array() ? astype(by_row(setting.array(), logits), logits.dtype()) : setting;
}

Array comparable_by_row(const Array& setting, const Array& logits) {
  return ops::to_working_float(by_row(setting, logits));
}

Array is_within(const Array& values, const Range& range) {
  return (range.includes_low ? values >= range.low : values > range.low) & (values <= range.high);
}

}  // namespace samebits::sampling
