#pragma once

#include <gtest/gtest.h>

#include "support/arrays.h"

namespace samebits::test {

/// Its one instantiation is in language_test.cpp.
class OnEachDevice : public testing::TestWithParam<Device> {
 protected:
  static Array on_device(const Array& array) { return array.to(GetParam()); }
};

}  // namespace samebits::test
