#pragma once

#include <cstdint>
#include <string>

struct LLVMOrcOpaqueResourceTracker;

namespace samebits::device::cpu {

/// An object file from CodeGenerator, linked into this process for as long as this lives.
class LinkedCode {
 public:
  /// Throws KernelError if the bytes are not such an object file.
  explicit LinkedCode(std::string object);
  ~LinkedCode();
  LinkedCode(const LinkedCode&) = delete;
  LinkedCode& operator=(const LinkedCode&) = delete;

  [[nodiscard]] std::uintptr_t entry() const { return entry_; }

 private:
  LLVMOrcOpaqueResourceTracker* tracker_ = nullptr;
  std::uintptr_t entry_ = 0;
};

}  // namespace samebits::device::cpu
