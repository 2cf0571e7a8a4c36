#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/fail.h"

/// Ownership and errors for LLVM's C interface, which builds a hundred times faster than its C++ one.
namespace samebits::device::cpu {

template <auto kDispose>
struct Disposer {
  void operator()(auto* handle) const { kDispose(handle); }
};

template <class Reference, auto kDispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Reference>, Disposer<kDispose>>;

inline std::string take_message(char* message) {
  const Owned<char*, LLVMDisposeMessage> owned(message);
  return message == nullptr ? "" : message;
}

template <class Exception>
void check(LLVMErrorRef error, std::string_view action) {
  if (error == nullptr) return;
  const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
  fail<Exception>("LLVM could not ", action, ": ", message.get());
}

}  // namespace samebits::device::cpu
