#include "adapters.h"

#include "samebits/function.h"
#include "samebits/ops.h"
#include "samebits/sampling.h"
#include "samebits/sorting.h"

namespace samebits::python::adapters {
namespace {

Array as_floats(const Array& x, std::optional<DType> dtype) {
  if (!dtype) return x;
  if (name(*dtype).find("float") == std::string_view::npos)
    throw TypeError("a mean or a variance is a float, not " + std::string(name(*dtype)));
  return samebits::astype(x, *dtype);
}

Scalar either_correction(const Scalar& correction, const Scalar& ddof) {
  if (ddof == Scalar(0)) return correction;
  if (correction == Scalar(0)) return ddof;
  throw ValueError("ddof is another name for correction; give only one of them");
}

}  // namespace

Array arange(const Scalar& start, const std::optional<Scalar>& stop, const Scalar& step,
             std::optional<DType> dtype, std::optional<Device> device) {
  if (!stop) return samebits::arange(0, start, step, dtype, device);
  return samebits::arange(start, *stop, step, dtype, device);
}

Array astype(const Array& x, DType dtype, bool saturate, bool copy, std::optional<Device> device) {
  const Array result = samebits::astype(device ? x.to(*device) : x, dtype, saturate);
  const bool may_share_memory = dtype == x.dtype() && result.device() == x.device();
  const bool is_captured = is_tracing() && !x.is_traced();  // each trace would keep its own copy of a weight
  return copy && may_share_memory && !is_captured ? result.copy() : result;
}

std::vector<Array> meshgrid(const Variadic<std::vector<Array>>& arrays, const std::string& indexing) {
  if (indexing != "xy" && indexing != "ij")
    throw ValueError("meshgrid: indexing is 'xy' or 'ij', not '" + indexing + "'");
  return samebits::meshgrid(arrays.items, indexing == "xy");
}

Array repeat(const Array& x, const Setting& repeats, std::optional<int> axis) {
  if (repeats.value.is_array()) return repeat_each(x, repeats.value.array(), axis);
  return samebits::repeat(x, repeats.value.scalar().to_dim(), axis);
}

Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy) {
  const Array result = samebits::reshape(x, shape);
  // Only a copy can put scattered elements in row-major order.
  if (copy == false && !result.is_traced() && !x.is_contiguous() && result.is_contiguous())
    throw ValueError("copy=False, but this array's layout has no view of the shape " + to_string(shape));
  return copy == true ? result.copy() : result;
}

Array roll(const Array& x, Shape shifts, const Axes& axes) {
  if (!axes.list()) {
    if (shifts.size() != 1) throw ValueError("roll without an axis takes one shift");
    return samebits::roll(x, shifts[0]);
  }
  if (shifts.size() == 1) shifts = Shape(axes.list()->size(), shifts[0]);
  return samebits::roll(x, shifts, *axes.list());
}

Array sample(const Array& key, const Array& logits, const Setting& temperature,
             const std::optional<Setting>& top_k, const Setting& top_p, const Setting& min_p,
             const std::optional<Dim>& max_top_k) {
  return sample_rows(key, logits,
                     {temperature.value, top_k ? std::optional(top_k->value) : std::nullopt, top_p.value,
                      min_p.value, max_top_k});
}

Array searchsorted(const Array& x, const Operand& values, const std::string& side,
                   const std::optional<Array>& sorter) {
  if (side != "left" && side != "right")
    throw ValueError("searchsorted: side is 'left' or 'right', not '" + side + "'");
  return samebits::searchsorted(sorter ? take_along_axis(x, *sorter) : x, values, side == "right");
}

std::vector<Array> split(const Array& x, const CountOr<Shape>& cuts, int axis) {
  if (const int* count = std::get_if<int>(&cuts)) return samebits::split(x, *count, axis);
  return split_at(x, std::get<Shape>(cuts), axis);
}

Array tensordot(const Array& a, const Array& b, const CountOr<std::vector<std::vector<int>>>& axes,
                std::optional<DType> dtype) {
  if (const int* count = std::get_if<int>(&axes)) return samebits::tensordot(a, b, *count, dtype);
  const auto& lists = std::get<1>(axes);
  if (lists.size() != 2)
    throw ValueError("tensordot: axes is a count, or one sequence of axes for each array");
  return samebits::tensordot(a, b, lists[0], lists[1], dtype);
}

Array transpose(const Array& x, const Variadic<Axes>& axes) { return samebits::transpose(x, axes.items); }

Array all(const Array& x, const Axes& axes, bool keepdims, NoOutput /*out*/) {
  return samebits::all(x, axes, keepdims);
}

Array any(const Array& x, const Axes& axes, bool keepdims, NoOutput /*out*/) {
  return samebits::any(x, axes, keepdims);
}

Array max(const Array& x, const Axes& axes, bool keepdims, NoOutput /*out*/) {
  return samebits::max(x, axes, keepdims);
}

Array min(const Array& x, const Axes& axes, bool keepdims, NoOutput /*out*/) {
  return samebits::min(x, axes, keepdims);
}

Array sum(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput /*out*/) {
  return samebits::sum(x, axes, keepdims, dtype);
}

Array prod(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput /*out*/) {
  return samebits::prod(x, axes, keepdims, dtype);
}

Array mean(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput /*out*/) {
  return samebits::mean(as_floats(x, dtype), axes, keepdims);
}

Array var(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction,
          std::optional<DType> dtype, NoOutput /*out*/, const Scalar& ddof) {
  return samebits::var(as_floats(x, dtype), axes, keepdims, either_correction(correction, ddof));
}

Array std(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction,
          std::optional<DType> dtype, NoOutput /*out*/, const Scalar& ddof) {
  return samebits::stddev(as_floats(x, dtype), axes, keepdims, either_correction(correction, ddof));
}

}  // namespace samebits::python::adapters
