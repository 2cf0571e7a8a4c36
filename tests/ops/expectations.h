#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "samebits/ops.h"
#include "support/arrays.h"

/// These tests pin what each operation means, with answers worked out by hand. They run on the reference
/// device; the conformance suite holds the others to it.
namespace samebits::test {

inline Array shaped(const Shape& shape, const std::vector<double>& values, DType dtype = DType::Float32) {
  return from_bits(bits_of(vector_of(values, dtype)), dtype, shape);
}

/// 0, 1, 2 and so on in row-major order.
Array counting(const Shape& shape, DType dtype = DType::Float32);

testing::AssertionResult holds(const Array& actual, const Shape& shape, const std::vector<double>& values,
                               DType dtype = DType::Float32);

/// What `action` throws, if `is_expected` accepts it.
std::string message_of(const std::function<void()>& action, bool (*is_expected)(const Error&));

template <class Exception>
bool is_a(const Error& error) {
  return dynamic_cast<const Exception*>(&error) != nullptr;
}

}  // namespace samebits::test

#define EXPECT_HOLDS(...) EXPECT_TRUE(holds(__VA_ARGS__))
#define EXPECT_ERROR(Exception, message, ...) \
  EXPECT_EQ(message_of([&] { (void)(__VA_ARGS__); }, is_a<Exception>), message)
