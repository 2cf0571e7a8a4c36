#include "ops/expectations.h"

#include <numeric>

#include "core/text.h"
#include "ops/checks.h"

namespace samebits::test {

Array counting(const Shape& shape, DType dtype) {
  std::vector<double> values(ops::product(shape).value());
  std::iota(values.begin(), values.end(), 0);
  return shaped(shape, values, dtype);
}

testing::AssertionResult holds(const Array& actual, const Shape& shape, const std::vector<double>& values,
                               DType dtype) {
  return same_bits(actual, shaped(shape, values, dtype));
}

std::string message_of(const std::function<void()>& action, bool (*is_expected)(const Error&)) {
  try {
    action();
  } catch (const Error& error) {
    return cat(is_expected(error) ? "" : "another kind of error: ", error.what());
  }
  return "nothing was thrown";
}

}  // namespace samebits::test
