#include "support/missing.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "core/text.h"

namespace samebits::test {

bool may_lack(std::string_view name) {
  const char* names = std::getenv("SAMEBITS_TEST_MAY_LACK");
  return names == nullptr || cat(',', names, ',').find(cat(',', name, ',')) != std::string::npos;
}

void skip_for_lack_of(std::string_view name, std::string_view reason) {
  if (may_lack(name)) GTEST_SKIP() << reason;
  FAIL() << name << " is missing, and is not in SAMEBITS_TEST_MAY_LACK: " << reason;
}

}  // namespace samebits::test
