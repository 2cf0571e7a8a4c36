// Compositions that stand in for a node when its derivative is taken. Their own values are never used, so
// they need not have the node's bits.

#include "ops/checks.h"
#include "ops/working_float.h"
#include "primitive/primitives.h"
#include "transform/derivatives.h"
#include "transform/nodes.h"

namespace samebits::transform {
namespace {

using ops::to_working_float;

/// Where `x` gave the extreme. A NaN is the extreme of any row that has one.
Array is_extreme(const Array& x, const Array& extreme) {
  const Array values = to_working_float(x);
  return (values == to_working_float(extreme)) | isnan(values);
}

/// Those that tie share alike.
Array mean_of_extremes(const Array& x, const Array& extreme) {
  const Array ties = is_extreme(x, expand_dims(extreme, -1));
  return sum(where(ties, x, 0), -1) / sum(astype(ties, x.dtype()), -1);
}

/// By halving, since the product over an element is wrong at a zero, and may have overflowed.
Array product_by_halves(Array x) {
  const int last = x.ndim() - 1;
  std::int64_t length = 1;
  while (length < x.shape(last)) length *= 2;
  std::vector<Padding> widths(x.ndim());
  widths.back().after = length - x.shape(last);
  x = pad(x, widths, 1);
  for (length /= 2; length > 0; length /= 2)
    x = ops::narrow_axis(x, last, 0, length) * ops::narrow_axis(x, last, length, length);
  return primitive::reshape(x, part(x.shape(), 0, last));
}

Array mean_of_scattered_extremes(const graph::Scatter& node, const Arrays& x, const Array& result) {
  using enum graph::Scatter::Position;
  const Array base = to_working_float(x[kBase]);
  const ScatterRows rows(node, base, x[kValues]);
  const Array extremes = rows.of(result);
  const Array base_ties = is_extreme(rows.of(base), extremes);
  const Array value_ties = is_extreme(x[kValues], take(extremes, x[kKeys], 0));
  const auto total = [&](const Array& own, const Array& updates) {
    return scatter_add(own, {x[kKeys]}, updates);
  };
  const Array sums =
      total(where(base_ties, rows.of(base), 0), where(value_ties, to_working_float(x[kValues]), 0));
  return rows.put_back(base, sums / total(astype(base_ties, base.dtype()), astype(value_ties, base.dtype())));
}

Array taken_in_order(const Array& x, const Dim& count, bool is_descending) {
  return take_along_axis(x, primitive::sort(x, count, is_descending, /*gives_positions=*/true), -1);
}

/// Every expert's product, and then each row's choice among them.
Array product_with_each_expert(const Arrays& x) {
  const Array all = vecdot(expand_dims(x[0], 0), x[1]);
  return squeeze(take_along_axis(all, expand_dims(x[2], 0), 0), 0);
}

/// With all its scores in memory.
Array plain_attention(const graph::Attention& node, const Arrays& x) {
  const AttentionOptions options = options_of(node, x);
  const Shape& shape = x[0].shape();
  const Dim& keys = x[1].shape(2);
  const auto by_group = [&](const Array& heads) {
    return reshape(heads, {shape[0], node.sizes.key_heads, node.sizes.heads / node.sizes.key_heads, shape[2],
                           heads.shape(3)});
  };
  const auto shared = [](const Array& heads) { return expand_dims(to_working_float(heads), 2); };

  Array scores =
      matmul(by_group(to_working_float(x[0])), matrix_transpose(shared(x[1]))) * options.scale.value();
  if (options.softcap) scores = tanh(scores / *options.softcap) * *options.softcap;
  const Array distances =
      expand_dims(arange(keys - shape[2], keys, 1, DType::Int32), 1) - arange(keys, DType::Int32);
  Array seen = full({}, true);
  if (options.causal) seen = distances >= 0;
  if (options.window) seen = seen & (abs(distances) < *options.window);
  if (options.mask && options.mask->dtype() == DType::Bool) {
    seen = seen & by_group(*options.mask);
  } else if (options.mask) {
    const Array bias = by_group(to_working_float(*options.mask));
    seen = seen & (bias != -inf);
    scores = scores + bias;
  }

  scores = where(seen, scores, -inf);
  const Array peak = stop_gradient(max(scores, -1, true));
  const Array weights = exp(scores - where(peak == -inf, 0, peak));
  const Array total = sum(weights, -1, true);
  return reshape(matmul(weights / where(total == 0, 1, total), shared(x[2])),
                 ops::with_size(shape, 3, node.sizes.value));
}

}  // namespace

ArrayFunction surrogate_of(const Site& site, const Array& result) {
  const graph::Node& node = site.output_node();
  if (const auto* reduce = node.as<graph::Reduce>(); reduce != nullptr && reduce->op != Op::Add) {
    if (reduce->op == Op::Multiply) return [](const Arrays& x) { return Arrays{product_by_halves(x[0])}; };
    return [&result](const Arrays& x) { return Arrays{mean_of_extremes(x[0], result)}; };
  }
  if (const auto* scatter = node.as<graph::Scatter>();
      scatter != nullptr && scatter->op && scatter->op != Op::Add)
    return [scatter, &result](const Arrays& x) {
      return Arrays{mean_of_scattered_extremes(*scatter, x, result)};
    };
  if (const auto* sort = node.as<graph::Sort>()) {
    return [sort, &result](const Arrays& x) {
      return Arrays{taken_in_order(x[0], result.shape().back(), sort->is_descending)};
    };
  }
  if (node.is<graph::Product>() && site.inputs.size() > 2)
    return [](const Arrays& x) { return Arrays{product_with_each_expert(x)}; };
  if (const auto* attention = node.as<graph::Attention>(); attention != nullptr && !attention->is_paged())
    return [attention](const Arrays& x) { return Arrays{plain_attention(*attention, x)}; };
  return {};
}

}  // namespace samebits::transform
