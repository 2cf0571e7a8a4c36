#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "device/driver/api.h"
#include "device/shared_library.h"

namespace samebits::device::driver {

/// NVRTC or hiprtc. Neither needs a driver or a GPU.
class Compiler {
 public:
  /// `prefix` begins every symbol, and `code` is the library's word for a binary, as in nvrtcGetCUBIN.
  Compiler(const SharedLibrary& library, std::string_view prefix, std::string_view code,
           std::vector<std::string> options);

  /// Such as "nvrtc 13.0".
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Major and minor.
  [[nodiscard]] std::pair<int, int> version() const { return version_; }
  [[nodiscard]] const std::vector<std::string>& options() const { return options_; }
  void add_option(std::string option) { options_.push_back(std::move(option)); }

  /// A kernel whose assembly meets the condition is compiled again, with one more option.
  struct Workaround {
    /// The library's word for its assembly, as in nvrtcGetPTX.
    std::string_view assembly;
    bool (*is_needed)(std::string_view assembly) = nullptr;
    const char* option = nullptr;
  };
  void add_workaround(const SharedLibrary& library, const Workaround& workaround);

  /// Throws KernelError with the log.
  [[nodiscard]] std::string compile(const std::string& source) const;

 private:
  /// How to read a program's log, its assembly or its binary.
  struct Output {
    Status (*size)(Handle, std::size_t*) = nullptr;
    Status (*bytes)(Handle, char*) = nullptr;

    [[nodiscard]] std::string of(Handle program) const;
  };

  struct Result {
    std::string binary;
    bool needs_workaround = false;
  };
  [[nodiscard]] Result run(const std::string& source, const char* extra_option) const;

  Status (*create_)(Handle*, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  Status (*compile_)(Handle, int, const char* const*) = nullptr;
  Status (*destroy_)(Handle*) = nullptr;
  const char* (*error_text_)(Status) = nullptr;
  Output log_;
  Output binary_;
  Output assembly_;
  Workaround workaround_;
  std::string prefix_;
  std::string name_;
  std::pair<int, int> version_;
  std::vector<std::string> options_;
};

}  // namespace samebits::device::driver
