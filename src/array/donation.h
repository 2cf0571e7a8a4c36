#pragma once

#include "array/array_data.h"
#include "core/fail.h"

// A call that updates a donated array in place destroys its elements, so passing it to another call or
// operation is an error. So is passing a view of it, if it filled its storage; otherwise a view may lie
// beside it. Its memory can still be read, which is how a caller sees that the update was in place.
namespace samebits::array {

inline bool is_overwritten(const detail::ArrayData& data) {
  return data.was_donated || (data.storage && data.generation != data.storage->generation);
}

inline void check_not_overwritten(const detail::ArrayData& data) {
  if (!is_overwritten(data)) return;
  fail<ValueError>("this array (", data.geometry->dtype, ", shape ", data.geometry->shape,
                   ") was donated to a call that overwrote it; use the call's result, or donate a copy");
}

inline void mark_overwritten(const Array& donated) {
  const detail::ArrayData& data = detail::Access::data(donated);
  if (data.geometry->count == 0) return;
  data.was_donated = true;
  if (data.geometry->byte_count() == data.storage->size) ++data.storage->generation;
}

/// The array that now lives in an overwritten one's memory.
inline Array successor(const Array& overwritten) {
  detail::ArrayData data = detail::Access::data(overwritten);
  data.generation.reset();
  data.was_donated = false;
  return detail::Access::array(std::move(data));
}

}  // namespace samebits::array
