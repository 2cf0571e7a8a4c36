#include <algorithm>
#include <numeric>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/reduction.h"
#include "primitive/primitives.h"
#include "samebits/ops/elementwise.h"
#include "samebits/ops/indexing.h"
#include "samebits/ops/reductions.h"
#include "samebits/ops/views.h"

namespace samebits {
namespace {

/// Contracts the last axes, which have one size. `experts` is as for primitive::product.
Array sum_of_products(std::string_view caller, const Array& a, const Array& b, std::optional<DType> requested,
                      const std::optional<Array>& experts = {}) {
  const DType dtype = requested ? *requested : result_type(a.dtype(), b.dtype());
  if (dtype == DType::Bool) fail<TypeError>(caller, " does not take bool; cast it with astype");
  if (!is_float(dtype) && (is_float(a.dtype()) || is_float(b.dtype())))
    fail<TypeError>(caller, " cannot add up floats in ", dtype, "; cast them with astype");
  std::vector<Operand> operands{a, b};
  if (experts) operands.emplace_back(*experts);

  // One compiled function even when eager, so that narrow operands are never stored widened.
  return dispatch::dispatch(cat("sum of products ", dtype), operands, [&](trace::Trace&, auto traced) {
    const auto widened = [&](int i) {
      return astype(astype(traced[i].array(), dtype), ops::accumulator_for(dtype));
    };
    const Array left = widened(0);
    const Array right = widened(1);
    const auto chosen = experts ? std::optional(traced[2].array()) : std::nullopt;
    if (left.shape(-1) == right.shape(-1) && left.shape(-1) != 0)
      return astype(primitive::product(left, right, chosen), dtype);
    // No products, so the result is zeros of the right shape.
    const Array matrices = chosen ? take(right, squeeze(*chosen, -1), 0) : right;
    return astype(sum(multiply(left, matrices), -1), dtype);
  });
}

Array matmul_by_expert(const Array& a, const Array& b, std::optional<DType> dtype, const Array& experts) {
  if (a.ndim() == 0 || b.ndim() != 3 || a.shape(-1) != b.shape(1)) {
    fail<ShapeError>("matmul with experts takes rows [..., K] and a stack [E, K, N], but got the shapes ",
                     a.shape(), " and ", b.shape());
  }
  ops::check_experts("matmul", a, experts);
  const Array indices = expand_dims(ops::checked_indices("matmul", experts, b.shape(0)), -1);
  return sum_of_products("matmul", expand_dims(a, -2), matrix_transpose(b), dtype, indices);
}

/// `x` with these axes merged, in this order, into one last axis.
Array merge_last(const Array& x, const std::vector<int>& axes) {
  const int kept = x.ndim() - static_cast<int>(axes.size());
  std::vector<int> last(axes.size());
  std::iota(last.begin(), last.end(), kept);
  const Array moved = moveaxis(x, axes, last);
  Shape shape(moved.shape().begin(), moved.shape().begin() + kept);
  shape.push_back(ops::product({moved.shape().begin() + kept, moved.shape().end()}));
  return reshape(moved, shape);
}

bool batches_broadcast(const Shape& a, const Shape& b) {
  if (a.size() <= 2 || b.size() <= 2) return true;
  try {
    primitive::broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
    return true;
  } catch (const ShapeError&) {
    return false;
  }
}

}  // namespace

Array matmul(const Array& a, const Array& b, std::optional<DType> dtype,
             const std::optional<Array>& experts) {
  if (experts) return matmul_by_expert(a, b, dtype, *experts);
  if (a.ndim() == 0 || b.ndim() == 0 || a.shape(-1) != b.shape(b.ndim() == 1 ? -1 : -2) ||
      !batches_broadcast(a.shape(), b.shape())) {
    fail<ShapeError>("matmul: the shapes ", a.shape(), " and ", b.shape(), " do not fit");
  }
  if (b.ndim() == 1) return sum_of_products("matmul", a, b, dtype);
  const Array columns = matrix_transpose(b);
  if (a.ndim() == 1) return sum_of_products("matmul", a, columns, dtype);
  return sum_of_products("matmul", expand_dims(a, -2), expand_dims(columns, -3), dtype);
}

Array vecdot(const Array& a, const Array& b, int axis, std::optional<DType> dtype) {
  if (axis >= 0 && a.ndim() != b.ndim()) {
    fail<ShapeError>("vecdot: axis ", axis, " is ambiguous for the shapes ", a.shape(), " and ", b.shape(),
                     "; count it from the end");
  }
  const Array left = moveaxis(a, ops::checked_axis("vecdot", axis, a.ndim()), -1);
  const Array right = moveaxis(b, ops::checked_axis("vecdot", axis, b.ndim()), -1);
  if (left.shape(-1) != right.shape(-1))
    fail<ShapeError>("vecdot: the shapes ", a.shape(), " and ", b.shape(), " differ along axis ", axis);
  return sum_of_products("vecdot", left, right, dtype);
}

Array tensordot(const Array& a, const Array& b, const std::vector<int>& a_axes,
                const std::vector<int>& b_axes, std::optional<DType> dtype) {
  const std::vector<int> of_a = ops::checked_axes("tensordot", a_axes, a.ndim());
  const std::vector<int> of_b = ops::checked_axes("tensordot", b_axes, b.ndim());
  if (!std::ranges::equal(of_a, of_b, [&](int i, int j) { return a.shape(i) == b.shape(j); })) {
    fail<ShapeError>("tensordot: the axes (", join(of_a), ") of ", a.shape(), " do not fit the axes (",
                     join(of_b), ") of ", b.shape());
  }
  const Array left = merge_last(a, of_a);
  const Array right = merge_last(b, of_b);
  Shape spread = left.shape();
  spread.insert(spread.end() - 1, right.ndim() - 1, 1);
  return sum_of_products("tensordot", reshape(left, spread), right, dtype);
}

Array tensordot(const Array& a, const Array& b, int count, std::optional<DType> dtype) {
  if (count < 0 || count > std::min(a.ndim(), b.ndim()))
    fail<ShapeError>("tensordot cannot contract ", count, " axes of ", a.shape(), " and ", b.shape());
  std::vector<int> a_axes(count);
  std::vector<int> b_axes(count);
  std::iota(a_axes.begin(), a_axes.end(), a.ndim() - count);
  std::iota(b_axes.begin(), b_axes.end(), 0);
  return tensordot(a, b, a_axes, b_axes, dtype);
}

}  // namespace samebits
