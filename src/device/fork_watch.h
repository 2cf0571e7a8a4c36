#pragma once

#include <string_view>

namespace samebits::device {

/// A child process inherits neither a working GPU driver nor locks in a known state.
class ForkWatch {
 public:
  ForkWatch();

  /// Whether this process was forked from the one that made the watch.
  [[nodiscard]] bool is_forked() const;
  /// Throws a DeviceError that names the device.
  void refuse_if_forked(std::string_view device) const;

 private:
  int depth_;
};

}  // namespace samebits::device
