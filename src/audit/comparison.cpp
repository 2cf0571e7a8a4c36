#include "audit/comparison.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/dtypes.h"
#include "core/float_mode.h"
#include "host/scalar.h"
#include "host/tensor.h"
#include "probe/deviation.h"
#include "probe/samples.h"
#include "reference/reductions.h"
#include "reference/scatter.h"

namespace samebits::auditing {
namespace {

std::vector<std::uint64_t> arguments_at(std::span<const Tensor> operands, std::int64_t position) {
  std::vector<std::uint64_t> arguments;
  for (const Tensor& operand : operands) arguments.push_back(bits_at(operand, position));
  return arguments;
}

// The sign and payload of a NaN are unspecified, and so is whatever is read from them.
bool reads_a_nans_bits(const graph::Node& node, std::span<const Tensor> operands, std::int64_t position) {
  const auto* elementwise = node.as<graph::Elementwise>();
  if (elementwise == nullptr || operands.empty() || !is_float(operands.back().dtype)) return false;
  const Op op = elementwise->op;
  if (op != Op::Bitcast && op != Op::SignBit && op != Op::CopySign) return false;
  const std::uint64_t bits = bits_at(operands.back(), position);
  return host::evaluate(Op::IsNan, operands.back().dtype, DType::Bool, {&bits, 1}) != 0;
}

// Tells which deviation accounts for a difference in an element.
class DeviationFinder {
 public:
  DeviationFinder(const graph::Node& node, const host::Sizes& shape, std::span<const Tensor> operands,
                  std::span<const std::string> deviations, symbolic::Bindings bindings)
      : node_(node), shape_(shape), operands_(operands), deviations_(deviations), bindings_(bindings) {}

  std::string at(std::int64_t position) {
    if (operands_.empty() || deviations_.empty()) return {};
    if (const auto* elementwise = node_.as<graph::Elementwise>()) {
      return probe::deviation_behind(deviations_, elementwise->op, operands_.back().dtype, node_.dtype,
                                     arguments_at(operands_, position));
    }
    if (const auto* scatter = node_.as<graph::Scatter>()) return for_scattered(*scatter, position);
    if (!node_.is<graph::Reduce, graph::Product, graph::Scan>() || !is_float(node_.dtype)) return {};
    const std::int64_t row = node_.is<graph::Scan>() ? position / operands_[0].shape.back() : position;
    if (std::exchange(last_row_, row) != row) last_deviation_ = for_row(row);
    return last_deviation_;
  }

 private:
  /// The deviation by which `op` would lose a subnormal, if the device declares it.
  [[nodiscard]] std::string flushing_of(Op op) const {
    const bool compares = op == Op::Minimum || op == Op::Maximum;
    using probe::Deviation;
    const std::string name =
        deviation_name(compares ? Deviation::FlushedComparisons : Deviation::FlushedSubnormals, node_.dtype);
    return std::ranges::count(deviations_, name) != 0 ? name : "";
  }

  [[nodiscard]] std::vector<const Tensor*> inputs() const {
    std::vector<const Tensor*> pointers;
    for (const Tensor& operand : operands_) pointers.push_back(&operand);
    return pointers;
  }

  std::string for_scattered(const graph::Scatter& scatter, std::int64_t position) {
    if (!scatter.op || !is_float(node_.dtype)) return {};
    if (!meeting_subnormals_) {
      meeting_subnormals_.emplace();
      reference::for_each_scattered(scatter, inputs(), bindings_, [&](std::int64_t each, const auto& work) {
        if (probe::meets_subnormal(work)) meeting_subnormals_->insert(each);
      });
    }
    return meeting_subnormals_->contains(position) ? flushing_of(*scatter.op) : "";
  }

  [[nodiscard]] std::string for_row(std::int64_t row) const {
    const auto* reduce = node_.as<graph::Reduce>();
    const std::string name = flushing_of(reduce != nullptr ? reduce->op : Op::Add);
    if (name.empty()) return {};

    if (const auto* product = node_.as<graph::Product>()) {
      return probe::meets_subnormal([&] { reference::sum_of_products_at(*product, shape_, inputs(), row); })
                 ? name
                 : "";
    }
    const std::int64_t length = operands_[0].shape.back();
    const auto size = length * static_cast<std::int64_t>(item_size(node_.dtype));
    const auto first = operands_[0].bytes.begin() + row * size;
    const Tensor values{node_.dtype, {length}, {first, first + size}};
    const auto work = [&] {
      reduce != nullptr ? reference::reduce(reduce->op, values) : reference::scan(values);
    };
    return probe::meets_subnormal(work) ? name : "";
  }

  const graph::Node& node_;
  const host::Sizes& shape_;
  std::span<const Tensor> operands_;
  std::span<const std::string> deviations_;
  symbolic::Bindings bindings_;
  std::optional<std::unordered_set<std::int64_t>> meeting_subnormals_;  // the elements of a scatter that do
  std::int64_t last_row_ = -1;
  std::string last_deviation_;
};

}  // namespace

Comparison compare(const graph::Node& node, std::span<const Tensor> operands, const Tensor& a,
                   const Tensor& b, std::span<const std::string> deviations, symbolic::Bindings bindings) {
  Comparison comparison;
  if (a.bytes == b.bytes) return comparison;
  const StandardFloatMode mode;
  DeviationFinder finder(node, a.shape, operands, deviations, bindings);
  const std::int64_t count = host::element_count(a.shape);
  for (std::int64_t position = 0; position < count; ++position) {
    if (probe::is_same_value(a.dtype, bits_at(a, position), bits_at(b, position))) continue;
    if (reads_a_nans_bits(node, operands, position)) continue;
    std::string deviation = finder.at(position);
    const bool is_first_undeclared = deviation.empty() && comparison.undeclared == 0;
    ++(deviation.empty() ? comparison.undeclared : comparison.declared);
    if (is_first_undeclared || !comparison.position) {
      comparison.position = position;
      comparison.deviation = std::move(deviation);
    }
  }
  return comparison;
}

Difference describe(const graph::Node& node, std::span<const Tensor> operands, const Comparison& comparison,
                    const Outcomes& outcomes) {
  const std::int64_t position = comparison.position.value();
  Difference difference{.operation = name_of(node),
                        .dtype = node.dtype,
                        .index = outcomes.reference.shape,
                        .reference = bits_at(outcomes.reference, position),
                        .eager = bits_at(outcomes.eager, position),
                        .compiled = bits_at(outcomes.compiled, position),
                        .deviation = comparison.deviation};
  std::int64_t rest = position;
  for (std::size_t axis = difference.index.size(); axis-- > 0;) {
    rest /= std::exchange(difference.index[axis], rest % difference.index[axis]);
  }
  if (node.is<graph::Elementwise>()) {
    for (const Tensor& operand : operands)
      difference.inputs.push_back({operand.dtype, bits_at(operand, position)});
  }
  return difference;
}

}  // namespace samebits::auditing
