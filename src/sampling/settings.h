#pragma once

#include <string_view>
#include <vector>

#include "samebits/array.h"

/// A setting is one number for all rows of the logits, or an array whose axes are their leading axes.
namespace samebits::sampling {

/// The values that a setting may take. NaN is never one.
struct Range {
  double low;
  bool includes_low;
  double high;
  /// Completes "but must be".
  const char* description;
};

/// Checks the dtype, and that there are tokens.
void check_logits(std::string_view caller, const Array& logits);
/// Checks an array's shape, and that it is not bool.
void check_fit(std::string_view caller, std::string_view name, const Operand& setting, const Array& logits);
/// The same, and the range of a number or, outside a trace, of each element.
void check_setting(std::string_view caller, std::string_view name, const Operand& setting, const Range& range,
                   const Array& logits);

/// Waits for the elements of an array that is not traced.
std::vector<double> elements_of(const Array& setting);

/// The setting with the rank of the logits, so that it broadcasts along each row.
Array by_row(const Array& setting, const Array& logits);
/// The same in the dtype of `logits`, to which a number too is rounded when it meets them.
Operand factor_by_row(const Operand& setting, const Array& logits);
/// As float32 or float64, which compares with a bound as the plain number of the same value does.
Array comparable_by_row(const Array& setting, const Array& logits);

/// Whether each element of a float array is in range.
Array is_within(const Array& values, const Range& range);

}  // namespace samebits::sampling
