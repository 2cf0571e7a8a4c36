#include "trace/trace.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <tuple>
#include <utility>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/float_mode.h"
#include "host/lanes.h"
#include "host/scalar.h"

namespace samebits::trace {
namespace {

using detail::Access;

thread_local Trace* current_trace = nullptr;
std::atomic<std::uint64_t> last_serial = 0;

/// Strides and counts are products of sizes, and multiplying sums out takes time exponential in the rank. A
/// size that would make the product too long is guarded on its value.
Shape with_short_product(Shape shape) {
  constexpr std::size_t kMaxTerms = 256;
  std::size_t terms = 1;
  for (Dim& size : shape) {
    if (!size.is_symbolic()) continue;
    const symbolic::Expr expr = expr_of(size);
    const std::size_t multiplied = terms * (expr.monomials().size() + (expr.constant_term() != 0 ? 1 : 0));
    if (multiplied > kMaxTerms) {
      size = size.value();
    } else {
      terms = multiplied;
    }
  }
  return shape;
}

/// The body may catch the error for an integer that does not fit, so the trace depends on whether it does.
void guard_range(const Dim& value, DType dtype) {
  if (dtype != DType::Int64 && value < host::sign_extend(lowest_bits(dtype), bit_width(dtype))) return;
  if (bit_width(dtype) < 64) std::ignore = value <= highest_bits(dtype);
}

std::int64_t value_of(const ArgumentConvention::Symbol& symbol, const Operand& argument) {
  if (symbol.axis) return argument.array().shape(*symbol.axis).value();
  const Scalar& number = argument.scalar();
  return number.kind() == Scalar::Kind::Real ? std::bit_cast<std::int64_t>(number.value())
                                             : number.to_dim().value();
}

}  // namespace

Trace::Trace(symbolic::Bindings bindings, detail::DeviceState* device)
    : serial_(++last_serial), outer_(current_trace), device_(device), assumptions_(bindings) {
  current_trace = this;
}

Trace::Trace(Purpose purpose) : Trace({}, nullptr) {
  purpose_ = purpose;
  if (outer_ != nullptr) root_ = outer_->root_;
}

Trace::~Trace() { current_trace = outer_; }

Trace::Pause::Pause() : paused_(std::exchange(current_trace, nullptr)) {}
Trace::Pause::~Pause() { current_trace = paused_; }

Trace* Trace::current() { return current_trace; }

Trace* Trace::find(std::uint64_t serial) {
  Trace* trace = current_trace;
  while (trace != nullptr && trace->serial_ != serial)
    trace = trace->root_ != trace ? trace->outer_ : nullptr;
  return trace;
}

std::optional<Array> Trace::value_now(const Array& array) {
  if (!array.is_traced()) return array;
  const Trace* owner = find(Access::data(array).trace);
  return owner != nullptr && owner->evaluator_ ? owner->evaluator_(array) : std::nullopt;
}

Trace& Trace::owner_of(std::uint64_t serial) {
  if (find(serial) == nullptr) {
    fail<TraceError>(
        "a traced value was used outside the call that traced it; return it from the compiled function, and "
        "do not keep it or hand it to another thread");
  }
  return *current_trace;
}

graph::NodeId Trace::add_node(graph::Node node) {
  if (graph_.size() >= kMaxGraphSize) {
    fail<ValueError>("a compiled function may hold at most ", kMaxGraphSize,
                     " operations; compile the body of a long loop, not the loop");
  }
  return graph_.add(std::move(node));
}

graph::NodeId Trace::add_input(DType dtype, const Shape& shape) {
  return inputs_.emplace_back(
      add_node({graph::Input{static_cast<int>(inputs_.size())}, dtype, exprs_of(shape)}));
}

Array Trace::handle(graph::NodeId node, const Shape& shape, bool is_placed) {
  return Access::array({
      .geometry = std::make_shared<const array::Geometry>(
          array::Geometry{.dtype = graph_[node].dtype, .shape = shape}),
      .device = device() != nullptr ? device() : Access::state(Device()),
      .is_placed = is_placed,
      .trace = serial_,
      .node = node,
  });
}

Array Trace::add(graph::Operation operation, DType dtype, const Shape& shape, std::span<const Array> inputs) {
  array::check_rank(shape.size());
  const Shape sizes = with_short_product(shape);
  graph::Node node{std::move(operation), dtype, exprs_of(sizes)};
  for (const Array& input : inputs) node.inputs.push_back(node_of(input));
  const bool is_placed =
      std::ranges::any_of(inputs, [](const Array& x) { return Access::data(x).is_placed; });
  return handle(add_node(std::move(node)), sizes, is_placed);
}

std::vector<Operand> Trace::add_arguments(const ArgumentConvention& convention,
                                          std::span<const Operand> arguments) {
  symbols_ = std::make_shared<const std::vector<ArgumentConvention::Symbol>>(convention.symbols);
  std::vector<Operand> traced(arguments.begin(), arguments.end());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& argument = convention.arguments[i];
    if (const auto* array = std::get_if<ArgumentConvention::ArrayArgument>(&argument)) {
      Shape shape = arguments[i].array().shape();
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = dim(array->shape[axis], shape[axis].value());
      traced[i] = handle(add_input(array->dtype, shape), shape, array->is_placed);
    } else if (const auto* number = std::get_if<ArgumentConvention::NumberArgument>(&argument)) {
      const Scalar& value = arguments[i].scalar();
      traced[i] = number->is_real
                      ? real(symbolic::Number::real_symbol(number->symbol), Access::real(value))
                      : dim(symbolic::Expr::integer_symbol(number->symbol), Access::integer(value));
    }
  }
  return traced;
}

graph::NodeId Trace::node_of(const Array& array) {
  const detail::ArrayData& data = Access::data(array);
  if (data.trace == serial_) return data.node;
  if (array.is_traced()) owner_of(data.trace);
  if (const auto found = captured_nodes_.find(&data); found != captured_nodes_.end()) return found->second;
  if (data.is_placed) registry::require_device(root_->device_, data.device);
  captures_.push_back(array);
  return captured_nodes_[&data] = add_input(array.dtype(), array.shape());
}

Array Trace::place(const Array& value, Device device) {
  registry::require_device(root_->device_, Access::state(device));
  return handle(node_of(value), value.shape(), true);
}

Dim Trace::dim(const symbolic::Expr& expr, std::int64_t value) const {
  if (expr.constant()) return value;
  return Access::with_traced(
      Dim(value), std::make_shared<const detail::TracedNumber>(detail::TracedNumber{expr, root_->serial_}));
}

Scalar Trace::real(const symbolic::Number& number, double value) const {
  return Access::with_traced(Scalar(value), std::make_shared<const detail::TracedNumber>(
                                                detail::TracedNumber{number, root_->serial_}));
}

detail::Formula Trace::formula_of(const symbolic::Number& number) const {
  return [number, symbols = symbols_](std::span<const Operand> arguments) -> Scalar {
    std::vector<std::int64_t> bindings(symbols->size());
    std::ranges::transform(*symbols, bindings.begin(), [&](const ArgumentConvention::Symbol& symbol) {
      return value_of(symbol, arguments[symbol.argument]);
    });
    if (const symbolic::Expr* integer = number.integer()) return integer->evaluate(bindings);
    const StandardFloatMode mode;
    return number.evaluate(bindings);
  };
}

bool is_transforming() {
  return current_trace != nullptr && current_trace->purpose() == Trace::Purpose::Transform;
}

std::uint64_t bits_of(const Scalar& value, DType dtype) {
  const StandardFloatMode mode;
  const std::int64_t integer = Access::integer(value);
  if (value.is_symbolic() && value.kind() == Scalar::Kind::Integer && is_integer(dtype))
    guard_range(value.to_dim(), dtype);
  if (value.kind() == Scalar::Kind::Real) return host::bits_of(Access::real(value), dtype);
  if (Access::is_above_int64(value)) return host::bits_of(static_cast<std::uint64_t>(integer), dtype);
  return host::bits_of(integer, dtype);
}

symbolic::Expr expr_of(const Dim& dim) {
  if (!dim.is_symbolic()) return Access::integer(dim);
  Trace::owner_of(Access::traced(dim)->trace);
  return *Access::traced(dim)->number.integer();
}

symbolic::Exprs exprs_of(const Shape& shape) {
  symbolic::Exprs exprs;
  exprs.reserve(shape.size());
  for (const Dim& size : shape) exprs.push_back(expr_of(size));
  return exprs;
}

symbolic::Number number_of(const Scalar& scalar) {
  if (!scalar.is_symbolic()) return symbolic::Number::real(scalar.value());
  Trace::owner_of(Access::traced(scalar)->trace);
  return Access::traced(scalar)->number;
}

Dim dim_of(const symbolic::Expr& expr) {
  if (const auto constant = expr.constant()) return *constant;
  return current_trace->dim(expr, expr.evaluate(current_trace->assumptions().bindings()));
}

Shape dims_of(const symbolic::Exprs& exprs) {
  Shape shape(exprs.size());
  std::ranges::transform(exprs, shape.begin(), dim_of);
  return shape;
}

Scalar scalar_of(const symbolic::Number& number) {
  if (const symbolic::Expr* integer = number.integer()) return dim_of(*integer);
  const StandardFloatMode mode;
  const double value = number.evaluate(current_trace != nullptr ? current_trace->assumptions().bindings()
                                                                : symbolic::Bindings());
  return current_trace == nullptr || number == symbolic::Number::real(value)
             ? Scalar(value)
             : current_trace->real(number, value);
}

}  // namespace samebits::trace

bool samebits::is_tracing() { return trace::Trace::current() != nullptr; }

samebits::detail::Formula samebits::detail::formula_of(const Scalar& number) {
  const symbolic::Number symbolic = trace::number_of(number);
  return trace::Trace::current()->formula_of(symbolic);
}

bool samebits::detail::is_compiling() { return is_tracing() && trace::Trace::current()->is_compiling(); }
