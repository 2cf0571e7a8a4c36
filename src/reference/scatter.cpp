#include "reference/scatter.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "core/dtypes.h"
#include "host/lanes.h"
#include "host/scalar.h"

namespace samebits::reference {
namespace {

/// One element after its updates, of which there is at least one.
std::uint64_t after_updates(Op op, DType dtype, std::uint64_t element,
                            std::span<const std::uint64_t> updates) {
  const DType wide = is_narrow_float(dtype) ? DType::Float32 : dtype;
  const auto widen = [&](std::uint64_t bits) { return host::cast(bits, dtype, wide); };
  const auto combine = [&](std::uint64_t a, std::uint64_t b) {
    return host::evaluate(op, wide, wide, std::array{a, b});
  };
  std::uint64_t total = 0;
  for (std::size_t first = 0; first < updates.size(); first += graph::kScatterRun) {
    std::uint64_t run = first == 0 ? combine(widen(element), widen(updates[0])) : widen(updates[first]);
    const std::size_t end = std::min(first + graph::kScatterRun, updates.size());
    for (std::size_t i = first + 1; i < end; ++i) run = combine(run, widen(updates[i]));
    total = first == 0 ? run : combine(total, run);
  }
  return host::cast(total, wide, dtype);
}

/// Some axes of a window, taken as one row-major axis.
struct WindowAxes {
  host::Sizes sizes;
  host::Sizes strides;

  [[nodiscard]] std::int64_t offset_of(std::int64_t position) const {
    std::int64_t offset = 0;
    for (std::size_t axis = sizes.size(); axis-- > 0; position /= sizes[axis])
      offset += position % sizes[axis] * strides[axis];
    return offset;
  }
};

}  // namespace

void for_each_scattered(const graph::Scatter& scatter, std::span<const host::Tensor* const> inputs,
                        symbolic::Bindings bindings, const ScatterVisit& visit) {
  const host::Tensor& base = *inputs[graph::Scatter::kBase];
  const host::Tensor& keys = *inputs[graph::Scatter::kKeys];
  const host::Tensor& values = *inputs[graph::Scatter::kValues];
  if (values.bytes.empty()) return;

  const host::Sizes strides = host::row_major_strides(base.shape);
  std::int64_t origin = 0;
  WindowAxes keyed;
  WindowAxes row;
  for (int axis = 0; axis < std::ssize(strides); ++axis) {
    const bool is_keyed = std::ranges::count(scatter.axes, axis) != 0;
    WindowAxes& axes = is_keyed ? keyed : row;
    axes.sizes.push_back(is_keyed ? base.shape[axis] : values.shape[1 + row.sizes.size()]);
    axes.strides.push_back(axes.sizes.back() == 1 ? 0 : strides[axis] * scatter.window.steps[axis]);
    origin += scatter.window.starts[axis].evaluate(bindings) * strides[axis];
  }

  std::map<std::int64_t, std::vector<std::int64_t>> updates_by_key;
  for (std::int64_t update = 0; update < keys.shape[0]; ++update) {
    const std::int64_t key = host::sign_extend(bits_at(keys, update), bit_width(keys.dtype));
    if (key >= 0 && key < host::element_count(keyed.sizes)) updates_by_key[key].push_back(update);
  }

  const std::int64_t width = host::element_count(row.sizes);
  std::vector<std::uint64_t> bits;
  for (const auto& [key, updates] : updates_by_key) {
    for (std::int64_t column = 0; column < width; ++column) {
      bits.clear();
      for (const std::int64_t update : updates) bits.push_back(bits_at(values, update * width + column));
      const std::int64_t position = origin + keyed.offset_of(key) + row.offset_of(column);
      visit(position, [&] {
        return scatter.op ? after_updates(*scatter.op, base.dtype, bits_at(base, position), bits)
                          : bits.back();
      });
    }
  }
}

host::Tensor scatter(const graph::Scatter& scatter, std::span<const host::Tensor* const> inputs,
                     symbolic::Bindings bindings) {
  host::Tensor result = *inputs[graph::Scatter::kBase];
  for_each_scattered(scatter, inputs, bindings, [&](std::int64_t position, const auto& work) {
    host::store(std::array{work()}, result, position);
  });
  return result;
}

}  // namespace samebits::reference
