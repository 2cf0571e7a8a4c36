#pragma once

#include <string_view>

namespace samebits::test {

/// Whether the tests may go without this device or tool. They may go without any, unless
/// SAMEBITS_TEST_MAY_LACK is set, as it is in CI: then only without those that it lists.
bool may_lack(std::string_view name);

/// Marks the running test as skipped if it may lack `name`, and otherwise as failed. The caller then returns.
void skip_for_lack_of(std::string_view name, std::string_view reason);

}  // namespace samebits::test
