#pragma once

#include <algorithm>
#include <cstddef>
#include <type_traits>

namespace samebits::test {

/// Whether a call through our type passes what the vendor's type expects: pointers nest alike, and numbers
/// have one size. A vendor's device address is a 64-bit integer or a pointer, and its handles point to
/// structs.
template <class Ours, class Theirs>
constexpr bool is_passed_alike() {
  using Pointee = std::remove_cv_t<std::remove_pointer_t<Ours>>;
  if constexpr (!std::is_pointer_v<Ours>) {
    return !std::is_pointer_v<Theirs> && sizeof(Ours) == sizeof(Theirs);
  } else if constexpr (std::is_void_v<Pointee> || std::is_function_v<Pointee>) {
    return std::is_pointer_v<Theirs>;
  } else if constexpr (std::is_same_v<Pointee, std::byte>) {
    return sizeof(Theirs) == sizeof(void*);
  } else if constexpr (std::is_pointer_v<Theirs>) {
    return is_passed_alike<Pointee, std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else {
    return false;
  }
}

/// Each side is the type of a pointer to the function, so nothing is linked.
template <class Ours, class Theirs>
inline constexpr bool kIsSameCall = false;

template <class Result, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
inline constexpr bool kIsSameCall<Result (*)(Ours...), TheirResult (*)(Theirs...)> =
    std::ranges::min({is_passed_alike<Result, TheirResult>(), is_passed_alike<Ours, Theirs>()...});

}  // namespace samebits::test
