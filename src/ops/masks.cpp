// Masks and counts, whose elements decide a shape. The host must wait for that shape in any case, so it also
// lists the positions, in one pass, and the device gathers by them.

#include "ops/masks.h"

#include <algorithm>
#include <new>
#include <numeric>
#include <utility>

#include "array/donation.h"
#include "core/dtypes.h"
#include "core/fail.h"
#include "ops/checks.h"
#include "ops/selection.h"
#include "primitive/primitives.h"
#include "samebits/host.h"
#include "samebits/ops.h"
#include "trace/trace.h"

namespace samebits {
namespace {

const Array* as_mask(const Index& item) {
  const auto* array = std::get_if<Array>(&item);
  return array != nullptr && array->dtype() == DType::Bool ? array : nullptr;
}

/// How many of the array's axes each item takes. Checks the masks' shapes against those axes.
std::vector<int> axes_taken(const Shape& shape, const std::vector<Index>& items) {
  std::vector<int> counts;
  for (const Index& item : items) {
    const bool takes_none = std::holds_alternative<NewAxis>(item) || std::holds_alternative<Ellipsis>(item);
    counts.push_back(as_mask(item) != nullptr ? as_mask(item)->ndim() : takes_none ? 0 : 1);
  }
  const int named = std::reduce(counts.begin(), counts.end());
  int unnamed = static_cast<int>(shape.size()) - named;
  if (unnamed < 0) fail<IndexError>(named, " indices are too many for the shape ", shape);

  const auto fits = [](const Dim& own, const Dim& size) { return own == size || own == 0; };
  int axis = 0;
  for (std::size_t i = 0; i < items.size(); axis += counts[i++]) {
    if (std::holds_alternative<Ellipsis>(items[i])) counts[i] = std::exchange(unnamed, 0);
    const Array* mask = as_mask(items[i]);
    if (mask != nullptr &&
        !std::equal(mask->shape().begin(), mask->shape().end(), shape.begin() + axis, fits))
      fail<IndexError>("a mask of shape ", mask->shape(), " does not fit ", shape, " from axis ", axis,
                       " on");
  }
  return counts;
}

/// For each axis of the mask, which has at least one, the positions of its true elements.
std::vector<Array> true_positions(const Array& mask, std::optional<Device> device) {
  std::vector<std::uint8_t> flags(mask.size().value());
  mask.copy_to(std::as_writable_bytes(std::span(flags)));
  const std::int64_t count = std::ssize(flags) - std::ranges::count(flags, 0);

  // Every position is written and only a true one kept, since a branch on a mask is hard to predict.
  std::vector<std::int64_t> flat(count);
  for (std::int64_t found = 0, position = 0; found < count; ++position) {
    flat[found] = position;
    found += static_cast<int>(flags[position] != 0);
  }

  std::vector<Array> positions(mask.ndim(), asarray(flat, device));
  for (int axis = mask.ndim() - 1; axis > 0 && count > 0; --axis) {
    positions[axis] = positions[0] % mask.shape(axis);
    positions[0] = floor_divide(positions[0], mask.shape(axis));
  }
  return positions;
}

/// A mask or counts, with elements. Those have no derivative to lose, so an eager `grad` may work them out.
Array known_now(std::string_view caller, const Array& x) {
  Array known = trace::Trace::value_now(x).value_or(x);
  ops::require_elements(caller, known);
  return known;
}

}  // namespace

void ops::require_elements(std::string_view caller, const Array& x) {
  if (!x.is_traced()) return array::check_not_overwritten(detail::Access::data(x));
  fail<TraceError>(caller, ": the result's shape would depend on the elements of a traced value (", x.dtype(),
                   ", shape ", x.shape(),
                   "); do this outside the compiled or transformed function, or keep the shape with where");
}

bool ops::has_mask(const std::vector<Index>& items) { return std::ranges::any_of(items, as_mask); }

ops::Unmasked::Unmasked(const Array& x, const std::vector<Index>& masked) : array(x) {
  const std::vector<int> taken = axes_taken(x.shape(), masked);
  int axis = 0;
  for (std::size_t i = 0; i < masked.size(); axis += taken[i++]) {
    const Array* mask = as_mask(masked[i]);
    if (mask == nullptr) {
      items.push_back(masked[i]);
      continue;
    }
    const Array flags = known_now("indexing by a mask", *mask);
    if (mask->ndim() == 0) {
      array = expand_dims(array, axis++);
      items.emplace_back(zeros({flags ? 1 : 0}, DType::Int32));
      continue;
    }
    for (const Array& positions : true_positions(flags, primitive::placement(*mask)))
      items.emplace_back(positions);
  }
}

std::optional<Array> ops::scatter_by_where(std::optional<Op> op, const Array& x,
                                           const std::vector<Index>& items, const Operand& value) {
  const auto is_array = [](const Index& item) { return std::holds_alternative<Array>(item); };
  if (std::ranges::count_if(items, is_array) != 1) return std::nullopt;
  const std::vector<int> taken = axes_taken(x.shape(), items);
  const auto at = std::ranges::find_if(items, is_array) - items.begin();
  const Array& mask = std::get<Array>(items[at]);

  // The window holds all of the mask's axes, from `first` on.
  std::vector<Index> whole = items;
  whole.insert(whole.erase(whole.begin() + at), mask.ndim(), Slice{});
  const Array window = slice(x, whole);
  int first = 0;
  for (int i = 0; i < at; ++i) {
    if (!std::holds_alternative<Dim>(items[i]))
      first += std::holds_alternative<NewAxis>(items[i]) ? 1 : taken[i];
  }
  if (!std::equal(mask.shape().begin(), mask.shape().end(), window.shape().begin() + first))
    return std::nullopt;

  // In x[items] those are one axis, whose size the value must not need.
  const int rank = window.ndim() - mask.ndim() + 1;
  const int picked = moves_to_front(items) ? 0 : first;
  const Array values = assigned_values(x, value, rank);
  if (values.ndim() > rank) return std::nullopt;
  Shape spread = values.shape();
  spread.insert(spread.begin(), rank - values.ndim(), 1);
  if (spread[picked] != 1) return std::nullopt;
  spread.erase(spread.begin() + picked);
  spread.insert(spread.begin() + first, mask.ndim(), 1);

  Shape mask_shape = mask.shape();
  mask_shape.resize(window.ndim() - first, 1);
  Array updated = primitive::broadcast(reshape(values, spread), window.shape());
  if (op) updated = primitive::elementwise(*op, std::vector<Operand>{window, updated});
  const Array patch = where(reshape(mask, mask_shape), updated, window);
  return items.size() == 1 ? patch : slice_update(x, whole, patch);
}

std::vector<Array> nonzero(const Array& x) {
  if (x.ndim() == 0) fail<ShapeError>("nonzero needs at least one axis");
  return true_positions(known_now("nonzero", astype(x, DType::Bool)), primitive::placement(x));
}

Array repeat_each(const Array& x, const Array& counts, std::optional<int> axis) {
  const Array source = axis ? x : ops::flatten(x);
  const int repeated = ops::checked_axis("repeat", axis.value_or(0), source.ndim());
  if (!is_integer(counts.dtype())) fail<TypeError>("repeat: counts must be integers, not ", counts.dtype());
  const Array known = known_now("repeat", counts);
  if (counts.ndim() > 1 || (counts.size() != 1 && counts.size() != source.shape(repeated))) {
    fail<ShapeError>("repeat: counts of shape ", counts.shape(), " do not fit axis ", repeated, " of ",
                     source.shape());
  }
  if (counts.size() == 1) return repeat(source, known.item().to_dim(), repeated);

  std::vector<std::byte> bytes(counts.size().value() * item_size(counts.dtype()));
  known.copy_to(bytes);
  std::vector<std::int64_t> each(counts.size().value());
  std::ranges::copy(cast_elements(bytes, counts.dtype(), DType::Int64),
                    std::as_writable_bytes(std::span(each)).begin());

  std::vector<std::int64_t> positions;
  std::size_t total = 0;
  for (const std::int64_t count : each) {
    if (count < 0) fail<ValueError>("repeat: the count ", count, " is negative");
    total += count;
    if (total > positions.max_size()) fail<ValueError>("repeat: the counts add up to too many elements");
  }
  try {
    positions.reserve(total);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemoryError>("repeat: there is no room for ", total, " elements");
  }
  for (std::int64_t i = 0; i < std::ssize(each); ++i) positions.insert(positions.end(), each[i], i);
  return take(source, asarray(positions, primitive::placement(x)), repeated);
}

}  // namespace samebits
