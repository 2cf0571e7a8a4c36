#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

// A negative index counts from the end, and one out of range is an IndexError.
namespace samebits {

/// Python's `start:stop:step`. Bounds beyond the axis are clamped to it.
struct Slice {
  std::optional<Dim> start{};
  std::optional<Dim> stop{};
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};
inline constexpr NewAxis newaxis;
inline constexpr Ellipsis ellipsis;

/// What may stand between the brackets of `x[...]` in NumPy. An Array holds integers.
using Index = std::variant<Dim, Slice, NewAxis, Ellipsis, Array>;

/// NumPy's `x[items]`, with at most one Array among them: `x[0, ..., ::-1]` is
/// `slice(x, {0, ellipsis, Slice{.step = -1}})`.
SAMEBITS_API Array slice(const Array& x, const std::vector<Index>& items);

/// `x` with `value`, broadcast and cast, in place of `x[items]`. No item may be an Array. A compiled function
/// to which `x` is donated writes only the new elements.
SAMEBITS_API Array slice_update(const Array& x, const std::vector<Index>& items, const Operand& value);

/// Replaces `axis` by the axes of `indices`. Without an axis, takes from the flattened array.
SAMEBITS_API Array take(const Array& x, const Array& indices, std::optional<int> axis = {});

/// Picks along `axis` at each position of `indices`, which has the rank of `x`. The other axes broadcast.
SAMEBITS_API Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

}  // namespace samebits
