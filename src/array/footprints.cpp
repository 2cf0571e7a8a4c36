#include "array/footprints.h"

#include <algorithm>

#include "array/array_data.h"

namespace samebits::array {
namespace {

using detail::Access;

bool is_empty(const Array& array) { return Access::data(array).geometry->count == 0; }

}  // namespace

Footprints::Footprints(std::span<const Array* const> arrays, std::pmr::memory_resource* memory)
    : begins_(memory), ends_(memory) {
  begins_.reserve(arrays.size());
  ends_.reserve(arrays.size());
  for (const Array* array : arrays) {
    if (is_empty(*array)) continue;
    const auto [begin, end] = ends_of(*array);
    begins_.push_back(begin);
    ends_.push_back(end);
  }
  std::ranges::sort(begins_);
  std::ranges::sort(ends_);
}

std::pair<Footprints::Position, Footprints::Position> Footprints::ends_of(const Array& array) {
  const detail::ArrayData& data = Access::data(array);
  const auto address = reinterpret_cast<std::uintptr_t>(data.storage->address);
  const auto space = address != 0 ? 0 : reinterpret_cast<std::uintptr_t>(data.storage.get());
  const auto at = [&](std::int64_t element) {
    return Position(space, address + (data.offset + element) * item_size(data.geometry->dtype));
  };
  return {at(data.geometry->lowest), at(data.geometry->highest + 1)};
}

std::ptrdiff_t Footprints::overlapping(const Array& array) const {
  if (begins_.empty() || is_empty(array)) return 0;
  const auto [begin, end] = ends_of(array);
  const auto begun_before_its_end = std::ranges::lower_bound(begins_, end) - begins_.begin();
  const auto ended_by_its_begin = std::ranges::upper_bound(ends_, begin) - ends_.begin();
  return begun_before_its_end - ended_by_its_begin;
}

}  // namespace samebits::array
