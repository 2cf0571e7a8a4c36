// `einsum` as views, sums and `vecdot`, in the order that docs/numerics.md gives.

#include <algorithm>
#include <map>
#include <utility>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"
#include "ops/checks.h"
#include "ops/reduction.h"
#include "ops/subscripts.h"
#include "primitive/primitives.h"
#include "samebits/ops.h"

namespace samebits {
namespace {

using ops::has_label;

/// An array with a label for each axis.
struct Factor {
  Array array;
  std::string labels;
};

/// Those of `labels` for which `keep` holds, each once.
template <class Keep>
std::string labels_where(std::string_view labels, const Keep& keep) {
  std::string kept;
  for (const char label : labels) {
    if (keep(label) && !has_label(kept, label)) kept += label;
  }
  return kept;
}

/// The diagonal of all axes that share a label.
Factor diagonals_of(Factor factor) {
  auto& [array, labels] = factor;
  for (std::size_t first = 0; first < labels.size();) {
    const char label = labels[first];
    const std::size_t second = labels.find(label, first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    const Dim size = array.shape()[first];
    if (size != array.shape()[second])
      fail<ShapeError>("einsum: ", ops::name_of_label(label), " names unequal axes of ", array.shape());
    const Array along = primitive::iota(size, ops::index_dtype({size}), std::nullopt);
    array = slice(moveaxis(array, {static_cast<int>(first), static_cast<int>(second)}, {-2, -1}),
                  {ellipsis, along, along});
    labels.erase(second, 1).erase(first, 1) += label;
  }
  return factor;
}

/// A view with an axis for each of `labels`, of size 1 if the factor lacks it. Those of `merged` follow, as
/// one axis.
Array arranged(const Factor& factor, const std::string& labels, const std::string& merged = {}) {
  std::vector<int> order;
  Shape shape;
  for (const char label : labels + merged) {
    const bool is_present = has_label(factor.labels, label);
    if (is_present) order.push_back(static_cast<int>(factor.labels.find(label)));
    shape.push_back(is_present ? factor.array.shape(order.back()) : 1);
  }
  if (!merged.empty()) {
    const Dim count = ops::product({shape.begin() + std::ssize(labels), shape.end()});
    shape.resize(labels.size(), 1);
    shape.push_back(count);
  }
  ops::check_rank("einsum", shape.size());
  return primitive::reshape(primitive::permute(factor.array, order), shape);
}

class Contraction {
 public:
  Contraction(const ops::Subscripts& subscripts, std::span<const Operand> operands, DType dtype)
      : output_(subscripts.output) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      factors_.push_back(diagonals_of({astype(operands[i].array(), dtype), subscripts.inputs[i]}));
      as_written_ += subscripts.inputs[i];
    }
    broadcast_factors();
  }

  Array result() {
    const DType dtype = factors_[0].array.dtype();
    if (factors_.size() > 1 || factors_[0].labels.size() > output_.size()) {
      if (dtype == DType::Bool) fail<TypeError>("einsum cannot add or multiply bools; give it a dtype");
      for (Factor& factor : factors_) factor.array = astype(factor.array, ops::accumulator_for(dtype));
      for (std::size_t i = 0; i < factors_.size(); ++i) sum_own_labels(i);
      while (factors_.size() > 1) contract(next_pair());
    }
    return astype(arranged(factors_[0], output_), dtype);
  }

 private:
  using Pair = std::pair<std::size_t, std::size_t>;

  void broadcast_factors() {
    std::map<char, Dim> sizes;
    for (const auto& [array, labels] : factors_) {
      for (int axis = 0; axis < array.ndim(); ++axis) {
        const Dim& own = array.shape(axis);
        Dim& size = sizes.try_emplace(labels[axis], own).first->second;
        if (own == size || own == 1) continue;
        if (size != 1)
          fail<ShapeError>("einsum: ", ops::name_of_label(labels[axis]), " has the sizes ", size, " and ",
                           own);
        size = own;
      }
    }
    for (auto& [array, labels] : factors_) {
      Shape shape;
      for (const char label : labels) shape.push_back(sizes.at(label));
      array = primitive::broadcast(array, shape);
    }
  }

  /// The pair's labels that the result or another factor has.
  [[nodiscard]] std::string kept_by(Pair pair) const {
    return labels_where(factors_[pair.first].labels + factors_[pair.second].labels, [&](char label) {
      for (std::size_t i = 0; i < factors_.size(); ++i) {
        if (i != pair.first && i != pair.second && has_label(factors_[i].labels, label)) return true;
      }
      return has_label(output_, label);
    });
  }

  [[nodiscard]] std::string summed_in(const Factor& factor, const std::string& kept) const {
    return labels_where(
        as_written_, [&](char label) { return has_label(factor.labels, label) && !has_label(kept, label); });
  }

  void sum_own_labels(std::size_t i) {
    Factor& factor = factors_[i];
    const std::string kept = kept_by({i, i});
    const std::string summed = summed_in(factor, kept);
    if (!summed.empty())
      factor = {sum(arranged(factor, kept, summed), -1, false, factor.array.dtype()), kept};
  }

  /// The first of those whose product has the fewest axes.
  [[nodiscard]] Pair next_pair() const {
    Pair best{0, 1};
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      for (std::size_t j = i + 1; j < factors_.size(); ++j) {
        if (kept_by({i, j}).size() < kept_by(best).size()) best = {i, j};
      }
    }
    return best;
  }

  void contract(Pair pair) {
    Factor& a = factors_[pair.first];
    const Factor& b = factors_[pair.second];
    // Batch, rows and columns, as `matmul` has them.
    std::string kept = kept_by(pair);
    std::ranges::stable_partition(
        kept, [&](char label) { return has_label(a.labels, label) && has_label(b.labels, label); });
    const std::string summed = summed_in(a, kept);
    const Array left = arranged(a, kept, summed);
    const Array right = arranged(b, kept, summed);
    a = {summed.empty() ? left * right : vecdot(left, right), kept};
    factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(pair.second));
  }

  std::vector<Factor> factors_;
  std::string as_written_;
  std::string output_;
};

}  // namespace

Array einsum(const std::string& subscripts, const std::vector<Array>& operands, std::optional<DType> dtype) {
  const ops::Subscripts parsed(subscripts, operands);
  DType common = dtype.value_or(operands[0].dtype());
  for (const Array& operand : operands) {
    if (!dtype) common = result_type(common, operand.dtype());
    if (!is_float(common) && is_float(operand.dtype()))
      fail<TypeError>("einsum cannot add up floats in ", common, "; cast them with astype");
  }
  const auto body = [&](std::span<const Operand> traced) {
    return Function::Results{{Contraction(parsed, traced, common).result()}};
  };
  return dispatch::fused(cat("einsum ", subscripts, " in ", common),
                         std::vector<Operand>(operands.begin(), operands.end()), body)[0];
}

}  // namespace samebits
