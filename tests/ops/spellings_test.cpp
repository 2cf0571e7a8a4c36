// What a user's C++ may and may not say. Each check is made when this file compiles.

#include "samebits/samebits.hpp"

using namespace samebits;
using enum DType;

static_assert(dtype_of<F16> == Float16 && dtype_of<BF16> == BFloat16);
static_assert(dtype_of<F8E4M3FN> == Float8E4M3FN && dtype_of<F8E5M2> == Float8E5M2);

template <class Axis>
constexpr bool kSumsAlong = requires(const Array& x, Axis axis) { sum(x, axis); };
static_assert(kSumsAlong<int> && kSumsAlong<std::size_t> && !kSumsAlong<bool>);

template <class Type>
constexpr bool kTakesZero = requires { Type(0); };
static_assert(!kTakesZero<Device>);
