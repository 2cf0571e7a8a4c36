#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace samebits::cli {

void print_devices(bool as_json);

struct AuditRequest {
  /// Empty means every device but the reference.
  std::vector<std::string> devices;
  std::vector<std::string> dtypes;
  std::uint64_t seed = 0;
  bool as_json = false;
};

/// Returns whether every difference is declared.
bool run_audit(const AuditRequest& request);

}  // namespace samebits::cli
