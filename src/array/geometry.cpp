#include <algorithm>
#include <cstdlib>

#include "array/array_data.h"
#include "core/integers.h"

namespace samebits::array {

void check_rank(std::size_t rank) {
  if (rank > kMaxRank) fail<ShapeError>("an array may have at most ", kMaxRank, " axes, not ", rank);
}

Extents extents_of(const Shape& shape) {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& size : shape) extents.push_back(size.value());
  return extents;
}

std::shared_ptr<const Geometry> Geometry::make(DType dtype, Extents extents, Extents strides) {
  check_rank(extents.size());
  auto geometry = std::make_shared<Geometry>();
  geometry->dtype = dtype;
  geometry->shape.assign(extents.begin(), extents.end());
  const bool has_strides = !strides.empty();
  if (has_strides && strides.size() != extents.size()) {
    fail<ShapeError>("shape ", geometry->shape, " needs ", extents.size(), " strides, not ", strides.size());
  }
  strides.resize(extents.size());

  const auto item = static_cast<std::int64_t>(item_size(dtype));
  std::int64_t count = 1;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::int64_t extent = std::max<std::int64_t>(extents[axis], 1);
    if (extents[axis] < 0) fail<ShapeError>("shape ", geometry->shape, " has a negative size");
    if (extent > INT64_MAX / item / count)
      fail<ShapeError>("shape ", geometry->shape, " is too large to index");
    if (!has_strides) strides[axis] = count;
    if (extent != 1 && strides[axis] != count) geometry->is_contiguous = false;
    std::int64_t& end = strides[axis] < 0 ? lowest : highest;
    end = checked_add(end, checked_multiply(strides[axis], extent - 1));
    count *= extent;
  }
  if (std::ranges::count(extents, 0) == 0) {
    geometry->count = count;
    geometry->lowest = lowest;
    geometry->highest = highest;
  } else {
    geometry->is_contiguous = true;
  }
  geometry->extents = std::move(extents);
  geometry->strides = std::move(strides);
  return geometry;
}

bool Geometry::may_overlap_itself() const {
  if (is_contiguous) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] > 1) axes.emplace_back(std::abs(strides[axis]), extents[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t reach = 0;
  for (const auto& [stride, extent] : axes) {
    if (stride <= reach) return true;
    reach += stride * (extent - 1);
  }
  return false;
}

}  // namespace samebits::array
