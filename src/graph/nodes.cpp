#include "graph/nodes.h"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "core/dtypes.h"
#include "core/text.h"
#include "graph/graph.h"
#include "symbolic/indexing.h"

namespace samebits::graph {
namespace {

bool is_index(DType dtype) { return dtype == DType::Int32 || dtype == DType::Int64; }
bool is_accumulator(DType dtype) { return bit_width(dtype) >= 32; }
bool has_axis(const Site& site, int axis) { return axis >= 0 && std::cmp_less(axis, site.rank()); }

bool spans(const Window& window, const Site& site) {
  return window.starts.size() == site.rank() && window.steps.size() == site.rank();
}

}  // namespace

std::string Input::name() const { return cat("input ", index); }
bool Input::fits(const Site& site) { return site.arity() == 0; }

bool Constant::fits(const Site& site) { return site.arity() == 0; }

bool Parameter::fits(const Site& site) { return site.arity() == 0; }

bool Iota::fits(const Site& site) { return site.arity() == 0 && site.rank() == 1 && is_index(site.dtype()); }

bool Elementwise::fits(const Site& site) const {
  std::vector<DType> operands(site.arity());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (site.input(i).shape.size() != site.rank()) return false;
    operands[i] = site.input(i).dtype;
  }
  return fits_signature(op, operands, site.dtype());
}

bool Reshape::fits(const Site& site) { return site.arity() == 1 && site.input(0).dtype == site.dtype(); }

Exprs Reshape::source_index(const Exprs& index, const Site& site) {
  return symbolic::reshaped(index, site.shape(), site.input(0).shape);
}

bool Permute::fits(const Site& site) const {
  std::vector<int> all(site.rank());
  std::iota(all.begin(), all.end(), 0);
  return site.arity() == 1 && site.is_alike(0) && std::ranges::is_permutation(axes, all);
}

Exprs Permute::source_index(const Exprs& index, const Site& /*site*/) const {
  Exprs source(index.size());
  for (std::size_t axis = 0; axis < index.size(); ++axis) source[axes[axis]] = index[axis];
  return source;
}

bool Broadcast::fits(const Site& site) const {
  return site.arity() == 1 && site.is_alike(0) && repeats.size() == site.rank();
}

Exprs Broadcast::source_index(const Exprs& index, const Site& /*site*/) const {
  Exprs source = index;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (repeats[axis]) source[axis] = 0;
  }
  return source;
}

bool Slice::fits(const Site& site) const {
  return site.arity() == 1 && site.is_alike(0) && spans(window, site);
}

Exprs Slice::source_index(const Exprs& index, const Site& /*site*/) const {
  Exprs source(index.size());
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    source[axis] = window.starts[axis] + index[axis] * window.steps[axis];
  return source;
}

bool Update::fits(const Site& site) const {
  return site.arity() == 2 && site.is_alike(0) && site.is_alike(1) && spans(window, site);
}

std::string Scatter::name() const {
  if (!op) return "scatter";
  if (op == Op::Add) return "scatter_add";
  return op == Op::Minimum ? "scatter_min" : "scatter_max";
}

bool Scatter::fits(const Site& site) const {
  const auto is_list = [&](Position input) {
    return is_index(site.input(input).dtype) && site.input(input).shape.size() == 1;
  };
  const bool has_order = site.arity() == kOrder + 1 && is_list(kOrder);
  return (site.arity() == kOrder || has_order) && site.is_alike(kBase) && is_list(kKeys) &&
         site.input(kValues).dtype == site.dtype() &&
         site.input(kValues).shape.size() + axes.size() == site.rank() + 1 && spans(window, site) &&
         std::ranges::all_of(axes, [&](int axis) { return has_axis(site, axis); }) &&
         (!op || accepts(*op, site.dtype()));
}

bool Concat::fits(const Site& site) const {
  for (std::size_t i = 0; i < site.arity(); ++i) {
    if (!site.is_alike(i)) return false;
  }
  return site.arity() > 0 && has_axis(site, axis);
}

bool Gather::fits(const Site& site) const {
  return site.arity() == 2 && site.is_alike(0) && has_axis(site, axis) && is_index(site.input(1).dtype) &&
         site.input(1).shape.size() == site.rank();
}

std::string Reduce::name() const {
  if (op == Op::Add) return "sum";
  if (op == Op::Multiply) return "prod";
  return op == Op::Minimum ? "min" : "max";
}

bool Reduce::fits(const Site& site) const {
  const bool is_associative = op == Op::Add || op == Op::Multiply || op == Op::Minimum || op == Op::Maximum;
  return site.arity() == 1 && site.is_alike(0, 1) && is_accumulator(site.dtype()) && is_associative;
}

bool Product::fits(const Site& site) const {
  const bool has_experts =
      site.arity() == 3 && is_index(site.input(2).dtype) && site.input(2).shape.size() == site.rank();
  return (site.arity() == 2 || has_experts) && site.is_alike(0, 1) && site.is_alike(1, has_experts ? 2 : 1) &&
         is_accumulator(site.dtype()) && a.repeats.size() == site.rank() && b.repeats.size() == site.rank();
}

bool QuantizedProduct::fits(const Site& site) const {
  const auto has = [&](Position input, DType dtype, std::size_t rank) {
    return site.input(input).dtype == dtype && site.input(input).shape.size() == rank;
  };
  const bool has_experts = site.arity() == kExperts + 1 && has(kExperts, DType::Int32, 1);
  return (site.arity() == kExperts || has_experts) && has(kXCodes, DType::Int8, 2) &&
         has(kXScales, DType::Float32, 2) && has(kXSums, DType::Int32, 2) && has(kCodes, DType::UInt32, 5) &&
         has(kScales, format.scale_dtype, 5) && site.dtype() == DType::Float32 && site.rank() == 2;
}

std::optional<std::size_t> Attention::position_of(Operand operand) const {
  const auto role = static_cast<std::ptrdiff_t>(operand);
  if (!has_operand[role]) return std::nullopt;
  return std::count(has_operand.begin(), has_operand.begin() + role, true);
}

Expr Attention::capacity(const Site& site) const {
  const std::optional<std::size_t> table = position_of(Operand::PageTable);
  return table ? site.input(*table).shape[1] * sizes.page : site.input(1).shape[2];
}

Number Attention::score_to_tanh() const { return Number::combine(Number::Operator::Divide, scale, softcap); }
Number Attention::bias_to_logit() const {
  return Number::combine(Number::Operator::Divide, Number::real(1), unit());
}
Number Attention::logit_to_base_2() const {
  return Number::combine(Number::Operator::Multiply, unit(), Number::real(std::numbers::log2e));
}

bool Attention::fits(const Site& site) const {
  if (std::cmp_not_equal(site.arity(), std::ranges::count(has_operand, true)) || site.arity() < 3)
    return false;
  const auto is_absent_or = [&](Operand operand, std::size_t rank) {
    const std::optional<std::size_t> i = position_of(operand);
    return !i || (site.input(*i).shape.size() == rank &&
                  (operand < Operand::PageTable || site.input(*i).dtype == DType::Int32));
  };
  return site.is_alike(0) && site.rank() == (is_paged() ? 3 : 4) && is_float(site.dtype()) &&
         is_absent_or(Operand::Keys, 4) && is_absent_or(Operand::Values, 4) &&
         is_absent_or(Operand::Mask, 4) && is_absent_or(Operand::PageTable, 2) &&
         is_absent_or(Operand::Lengths, 1) && is_absent_or(Operand::QueryEnds, 1) &&
         is_absent_or(Operand::Starts, 1);
}

bool Scan::fits(const Site& site) const {
  return site.arity() == 1 && site.is_alike(0) && std::cmp_greater(site.rank(), later_axes) &&
         is_accumulator(site.dtype());
}

bool Sort::fits(const Site& site) const {
  return site.arity() == 1 && site.rank() > 0 && site.input(0).shape.size() == site.rank() &&
         site.dtype() == (gives_positions ? DType::Int32 : site.input(0).dtype);
}

bool Call::fits(const Site& site) const {
  return std::ranges::all_of(kernel->buffers, [&](const kernel::CustomKernel::Buffer& buffer) {
    const std::size_t position = buffer.position;
    if (buffer.start && (std::cmp_greater_equal(*buffer.start, site.arity()) || *buffer.start < 0 ||
                         site.input(*buffer.start).dtype != buffer.dtype))
      return false;
    if (buffer.is_output) return position < outputs.size() && outputs[position].first == buffer.dtype;
    return position < site.arity() && site.input(position).dtype == buffer.dtype;
  });
}

bool Loop::fits(const Site& site) const {
  for (std::size_t i = 0; i < body->outputs.size(); ++i) {
    if (i >= site.arity() || site.input(i).dtype != (*body)[body->outputs[i]].dtype) return false;
  }
  return !body->outputs.empty() &&
         (count || (site.input(0).dtype == DType::Bool && site.input(0).shape.empty()));
}

std::string Result::name() const { return cat("result ", index); }

bool Result::fits(const Site& site) const {
  if (const Loop* loop = site.arity() == 1 ? site.input(0).as<Loop>() : nullptr) {
    const Graph& body = *loop->body;
    return index >= 0 && index < std::ssize(body.outputs) && body[body.outputs[index]].dtype == site.dtype();
  }
  const Call* call = site.arity() == 1 ? site.input(0).as<Call>() : nullptr;
  return call != nullptr && index >= 0 && index < std::ssize(call->outputs) &&
         call->outputs[index].first == site.dtype();
}

}  // namespace samebits::graph
