#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "samebits/dtype.h"
#include "samebits/export.h"
#include "samebits/scalar.h"

/// The untyped layer under the kernel language. Each function adds to the kernel whose body this thread is
/// running. Kernels use the typed forms of samebits/kernel.h, and never these, which any release may change.
namespace samebits::lang::recording {

/// A value, a variable or a memory of one kernel.
struct Handle {
  std::uint32_t kernel = 0;
  std::int32_t id = 0;
};

enum class Role : std::uint8_t { Input, Output, ZeroedOutput, Shared, Local, Updated };

SAMEBITS_API DType dtype_of_value(Handle value);
SAMEBITS_API int lanes_of(Handle value);

SAMEBITS_API Handle constant(DType dtype, const Scalar& number);
SAMEBITS_API Handle scalar_argument(DType dtype);
/// Operations go by their names in the array API.
SAMEBITS_API Handle apply(std::string_view operation, std::initializer_list<Handle> operands);
SAMEBITS_API Handle apply_all(std::string_view operation, std::span<const Handle> operands);
SAMEBITS_API Handle convert(std::string_view operation, Handle value, DType dtype);
SAMEBITS_API Handle packed_dot(Handle a, bool is_signed, Handle b, Handle accumulator);

SAMEBITS_API Handle splat(Handle scalar, int lanes);
SAMEBITS_API Handle concat(std::span<const Handle> parts);
SAMEBITS_API Handle extract(Handle vector, int lane);

SAMEBITS_API Handle declare(Role role, DType dtype, int size = 0);
SAMEBITS_API Handle size_of(Handle memory);
SAMEBITS_API Handle long_size_of(Handle memory);
/// `index` is int32 or int64, and counts whole vectors.
SAMEBITS_API Handle load(Handle memory, Handle index, int lanes);
SAMEBITS_API void store(Handle memory, Handle index, Handle value);
SAMEBITS_API Handle atomic(std::string_view operation, Handle memory, Handle index, Handle value);

// The rules of value.h, checked at run time for a language that has no templates. They throw TypeError.

/// A value, or a plain number.
using AnyTerm = std::variant<Handle, Scalar>;
/// A number is rounded to the dtype, and a scalar is repeated in every lane. No dtype converts to another.
SAMEBITS_API Handle as_value(const AnyTerm& term, DType dtype, int lanes);
/// The terms in the dtype in which they meet, with the lanes of the longest or `fewest_lanes`.
SAMEBITS_API std::vector<Handle> in_common(std::span<const AnyTerm> terms, int fewest_lanes = 1);

SAMEBITS_API Handle variable(Handle initial);
SAMEBITS_API Handle read(Handle variable);
SAMEBITS_API void write(Handle variable, Handle value);

SAMEBITS_API void begin_if(Handle condition);
SAMEBITS_API void begin_else();
SAMEBITS_API Handle begin_for(Handle begin, Handle end, Handle step);
SAMEBITS_API void begin_loop();
SAMEBITS_API void break_if(Handle condition);
SAMEBITS_API void end();

SAMEBITS_API Handle thread_index();
SAMEBITS_API Handle group_index();
SAMEBITS_API Handle group_count();
SAMEBITS_API int group_size();
SAMEBITS_API void barrier();
SAMEBITS_API Handle shuffle(Handle value, Handle lane);
SAMEBITS_API Handle shuffle_xor(Handle value, int bits);
SAMEBITS_API Handle ballot(Handle condition);
SAMEBITS_API Handle matrix_dot(Handle a, Handle b, Handle c);

}  // namespace samebits::lang::recording
