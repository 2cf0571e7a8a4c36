// The views that join arrays or cut them apart.

#include "core/fail.h"
#include "ops/checks.h"
#include "primitive/primitives.h"
#include "samebits/ops/elementwise.h"
#include "samebits/ops/indexing.h"
#include "samebits/ops/views.h"
#include "trace/trace.h"

namespace samebits {
namespace {

bool agree_off_axis(const Shape& a, const Shape& b, int skipped) {
  if (a.size() != b.size()) return false;
  for (int axis = 0; axis < std::ssize(a); ++axis) {
    if (axis != skipped && a[axis] != b[axis]) return false;
  }
  return true;
}

}  // namespace

Array concat(const std::vector<Array>& arrays, std::optional<int> axis) {
  if (arrays.empty()) fail<ValueError>("concat needs at least one array");
  std::vector<Array> parts = arrays;
  if (!axis) {
    for (Array& part : parts) part = ops::flatten(part);
  }
  const Array first = parts.front();
  const int joined = ops::checked_axis("concat", axis.value_or(0), first.ndim());
  DType dtype = first.dtype();
  for (const Array& part : parts) {
    if (!agree_off_axis(first.shape(), part.shape(), joined)) {
      fail<ShapeError>("concat: the shapes ", first.shape(), " and ", part.shape(),
                       " may differ only along axis ", joined);
    }
    dtype = result_type(dtype, part.dtype());
  }
  for (Array& part : parts) part = astype(part, dtype);
  return parts.size() == 1 ? parts.front() : primitive::concat(parts, joined);
}

Array stack(const std::vector<Array>& arrays, int axis) {
  if (arrays.empty()) fail<ValueError>("stack needs at least one array");
  const Array& first = arrays.front();
  const int inserted = ops::checked_axis("stack", axis, first.ndim() + 1);
  std::vector<Array> parts = arrays;
  for (Array& part : parts) {
    if (part.shape() != first.shape())
      fail<ShapeError>("stack: the shapes ", first.shape(), " and ", part.shape(), " differ");
    part = expand_dims(part, inserted);
  }
  return concat(parts, inserted);
}

std::vector<Array> unstack(const Array& x, int axis) {
  const int removed = ops::checked_axis("unstack", axis, x.ndim());
  const std::int64_t count = x.shape(removed).value();
  std::vector<Array> parts;
  parts.reserve(count);
  for (std::int64_t i = 0; i < count; ++i)
    parts.push_back(squeeze(ops::narrow_axis(x, removed, i, 1), removed));
  return parts;
}

std::vector<Array> split(const Array& x, int count, int axis) {
  const int cut = ops::checked_axis("split", axis, x.ndim());
  if (count <= 0) fail<ValueError>("split: the count ", count, " is not positive");
  if (x.shape(cut) % count != 0)
    fail<ShapeError>("split: axis ", cut, " of ", x.shape(), " does not divide into ", count, " equal parts");
  const Dim length = x.shape(cut) / count;
  std::vector<Array> parts;
  parts.reserve(count);
  for (int i = 0; i < count; ++i) parts.push_back(ops::narrow_axis(x, cut, length * i, length));
  return parts;
}

std::vector<Array> split_at(const Array& x, const std::vector<Dim>& positions, int axis) {
  std::vector<Index> items(ops::checked_axis("split_at", axis, x.ndim()) + 1, Slice{});
  std::vector<Array> parts;
  for (std::size_t i = 0; i <= positions.size(); ++i) {
    Slice part;
    if (i > 0) part.start = positions[i - 1];
    if (i < positions.size()) part.stop = positions[i];
    items.back() = part;
    parts.push_back(slice(x, items));
  }
  return parts;
}

Array pad(const Array& x, const std::vector<Padding>& widths, const Scalar& value) {
  if (widths.size() != 1 && std::ssize(widths) != x.ndim()) {
    fail<ShapeError>("pad: ", widths.size(), " pairs of widths do not fit the shape ", x.shape());
  }
  // Even with no border, the result is a node of its own, at which a derivative adds up its uses.
  Array padded =
      x.ndim() == 0 || trace::Trace::current() == nullptr ? x : ops::narrow_axis(x, 0, 0, x.shape(0));
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const auto& [before, after] = widths[widths.size() == 1 ? 0 : axis];
    if (before < 0 || after < 0) fail<ValueError>("pad: a width in (", before, ", ", after, ") is negative");
    const auto border = [&](const Dim& width) {
      return primitive::fill(value, x.dtype(), ops::with_size(padded.shape(), axis, width),
                             primitive::placement(x));
    };
    std::vector<Array> parts;
    if (!ops::is_always(before, 0)) parts.push_back(border(before));
    parts.push_back(padded);
    if (!ops::is_always(after, 0)) parts.push_back(border(after));
    padded = concat(parts, axis);
  }
  return padded;
}

}  // namespace samebits
