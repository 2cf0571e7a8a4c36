#pragma once

#include <string>
#include <string_view>

namespace samebits::test {

/// Gives the output of clang++ for this source, or throws KernelError with its messages. The stand-in headers
/// are on the include path. Throws DeviceError if there is no clang.
std::string run_clang(std::string_view source, std::string_view flags);

/// Everything besides the source that decides a host kernel: clang's version, the flags and the stand-ins.
const std::string& host_fingerprint();

/// Compiles GPU source into a library for the host, whose `samebits_thread` runs the statement `call`.
std::string compile_for_host(std::string_view source, std::string_view call, std::string_view flags);

/// A library from `compile_for_host`, loaded.
class HostLibrary {
 public:
  explicit HostLibrary(const std::string& binary);
  ~HostLibrary();
  HostLibrary(const HostLibrary&) = delete;
  HostLibrary& operator=(const HostLibrary&) = delete;

  [[nodiscard]] void* symbol(const char* name) const;

 private:
  void* handle_;
};

}  // namespace samebits::test
