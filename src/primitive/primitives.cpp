// The primitives that compute. Those that only make views are in views.cpp, and `concat` has its own file.

#include "primitive/primitives.h"

#include <algorithm>
#include <array>

#include "core/dtypes.h"
#include "core/fail.h"
#include "dispatch/eager.h"

namespace samebits::primitive {
namespace {

using detail::Access;
using dispatch::dispatch;
using trace::Trace;
using Operands = std::span<const Operand>;

Array add_uniform(Trace& trace, const Scalar& value, DType dtype, const Shape& shape) {
  const std::uint64_t bits = trace::bits_of(value, dtype);  // throws now if this call's value does not fit
  if (value.is_symbolic()) return trace.add(graph::Parameter{trace::number_of(value)}, dtype, shape);
  return trace.add(graph::Constant{bits}, dtype, shape);
}

/// Sizes travel as scalar operands, so that an eager operation compiles once for all of them.
std::vector<Operand> with_dims(std::vector<Operand> operands, const Shape& dims) {
  operands.insert(operands.end(), dims.begin(), dims.end());
  return operands;
}

Shape dims_of(Operands operands) {
  Shape dims;
  for (const Operand& operand : operands) dims.push_back(operand.scalar().to_dim());
  return dims;
}

template <class Record>
Array create(std::string_view variant, Operands operands, std::optional<Device> device,
             const Record& record) {
  return dispatch(cat(variant, " on ", device ? device->name() : ""), operands,
                  [&](Trace& trace, Operands traced) {
                    const Array result = record(trace, traced);
                    return device ? trace.place(result, *device) : result;
                  });
}

DType operand_type(Op op, Operands operands) {
  const DType common = common_type(op == Op::Where ? operands.subspan(1) : operands);
  if (accepts(op, common)) return common;
  const TypeRule rule = info(op).rule;
  if (rule == TypeRule::Floating || rule == TypeRule::FloatTest) return DType::Float32;
  fail<TypeError>(op, " does not take ", common, " operands; cast them with astype");
}

/// A kernel reads element 0 in place of a bad index, and an empty axis has none.
void check_not_empty(const Array& source, int axis, const Array& indices) {
  if (source.shape(axis) == 0 && indices.size() != 0)
    fail<IndexError>("cannot take from axis ", axis, " of shape ", source.shape(), ": it is empty");
}

}  // namespace

Array elementwise(Op op, Operands operands) {
  return dispatch(info(op).name, operands, [op](Trace& trace, Operands traced) {
    const DType dtype = operand_type(op, traced);
    Shape shape;
    for (const Operand& operand : traced) {
      if (operand.is_array()) shape = broadcast_shapes(shape, operand.array().shape());
    }
    // The one place where operands are converted: to the operand type, never to the result's.
    std::vector<Array> inputs;
    for (const Operand& operand : traced) {
      const DType wanted = op == Op::Where && inputs.empty() ? DType::Bool : dtype;
      inputs.push_back(operand.is_array() ? broadcast(convert(Op::Cast, operand.array(), wanted), shape)
                                          : add_uniform(trace, operand.scalar(), wanted, shape));
    }
    return trace.add(graph::Elementwise{op}, result_of(op, dtype), shape, inputs);
  });
}

Array convert(Op op, const Array& x, DType dtype) {
  if (x.dtype() == dtype && op != Op::SaturatingCast) return x;
  if (!fits_signature(op, std::array{x.dtype()}, dtype)) {
    fail<TypeError>("cannot ", op, ' ', x.dtype(), " to ", dtype,
                    ": it takes two numeric types of one width");
  }
  return dispatch(cat(op, ' ', dtype), std::array<Operand, 1>{x}, [&](Trace& trace, Operands traced) {
    const Array& input = traced[0].array();
    return trace.add(graph::Elementwise{op}, dtype, input.shape(), {&input, 1});
  });
}

Array fill(const Scalar& value, DType dtype, const Shape& shape, std::optional<Device> device) {
  return create(cat("fill ", dtype), with_dims({value}, shape), device, [&](Trace& trace, Operands traced) {
    return add_uniform(trace, traced[0].scalar(), dtype, dims_of(traced.subspan(1)));
  });
}

Array iota(const Dim& count, DType dtype, std::optional<Device> device) {
  return create(cat("iota ", dtype), with_dims({}, {count}), device, [&](Trace& trace, Operands traced) {
    return trace.add(graph::Iota{}, dtype, dims_of(traced));
  });
}

Array update(const Array& base, const Array& patch, const Shape& starts,
             const std::vector<std::int64_t>& steps) {
  return dispatch(cat("update ", join(steps)), with_dims({base, patch}, starts),
                  [&](Trace& trace, Operands traced) {
                    const std::array inputs{traced[0].array(), traced[1].array()};
                    const graph::Window window{trace::exprs_of(dims_of(traced.subspan(2))), steps};
                    return trace.add(graph::Update{window}, base.dtype(), inputs[0].shape(), inputs);
                  });
}

Array scatter(std::optional<Op> op, std::span<const Array> inputs, const std::vector<int>& axes,
              const Shape& starts, const std::vector<std::int64_t>& steps) {
  const auto record = [&](Trace& trace, Operands traced) {
    std::vector<Array> arrays;
    for (const Operand& operand : traced.first(inputs.size())) arrays.push_back(operand.array());
    const graph::Window window{trace::exprs_of(dims_of(traced.subspan(inputs.size()))), steps};
    return trace.add(graph::Scatter{op, axes, window}, arrays[0].dtype(), arrays[0].shape(), arrays);
  };
  return dispatch(cat("scatter ", op ? info(*op).name : "", " along ", join(axes), " by ", join(steps)),
                  with_dims({inputs.begin(), inputs.end()}, starts), record);
}

Array gather(const Array& source, const Array& indices, int axis) {
  return dispatch(cat("gather ", axis), std::array<Operand, 2>{source, indices},
                  [&](Trace& trace, Operands traced) {
                    const std::array inputs{traced[0].array(), traced[1].array()};
                    check_not_empty(inputs[0], axis, inputs[1]);
                    return trace.add(graph::Gather{axis}, source.dtype(), inputs[1].shape(), inputs);
                  });
}

Array reduce(Op op, const Array& x) {
  return dispatch(cat("reduce ", op), std::array<Operand, 1>{x}, [&](Trace& trace, Operands traced) {
    const Array& input = traced[0].array();
    return trace.add(graph::Reduce{op}, x.dtype(), {input.shape().begin(), input.shape().end() - 1},
                     {&input, 1});
  });
}

Array product(const Array& a, const Array& b, const std::optional<Array>& experts) {
  std::vector<Operand> operands{a, b};
  if (experts) operands.emplace_back(*experts);
  return dispatch("product", operands, [](Trace& trace, Operands traced) {
    std::vector<Array> inputs;
    for (const Operand& operand : traced) inputs.push_back(operand.array());
    const std::array<int, 2> stacked{0, inputs.size() > 2 ? 1 : 0};
    const auto rows_of = [&](int i) {
      return Shape(inputs[i].shape().begin() + stacked[i], inputs[i].shape().end() - 1);
    };
    Shape shape = broadcast_shapes(rows_of(0), rows_of(1));
    if (inputs.size() > 2) {
      shape = broadcast_shapes(shape, inputs[2].shape());
      inputs[2] = broadcast(inputs[2], shape);
      check_not_empty(inputs[1], 0, inputs[2]);
    }

    const graph::Product product{{repeated_axes(rows_of(0), shape)}, {repeated_axes(rows_of(1), shape)}};
    for (const int i : {0, 1}) {
      Shape padded = inputs[i].shape();
      padded.insert(padded.begin() + stacked[i], shape.size() - rows_of(i).size(), 1);
      if (std::ssize(padded) != inputs[i].ndim()) inputs[i] = reshape(inputs[i], padded);
    }
    return trace.add(product, inputs[0].dtype(), shape, inputs);
  });
}

Array quantized_product(const quantization::Format& format, std::int64_t rows,
                        std::span<const Array> inputs) {
  const auto record = [&](Trace& trace, Operands traced) {
    std::vector<Array> arrays;
    for (const Operand& operand : traced) arrays.push_back(operand.array());
    // Schedules need the weights' sizes as constants.
    for (const Dim& size : arrays[graph::QuantizedProduct::kCodes].shape()) static_cast<void>(size.value());
    return trace.add(graph::QuantizedProduct{format}, DType::Float32, {arrays[0].shape(0), rows}, arrays);
  };
  return dispatch(cat("quantized product ", format.name, ' ', rows),
                  std::vector<Operand>(inputs.begin(), inputs.end()), record);
}

Array scan(const Array& x) {
  return dispatch("scan", std::array<Operand, 1>{x}, [&](Trace& trace, Operands traced) {
    const Array& input = traced[0].array();
    return trace.add(graph::Scan{}, x.dtype(), input.shape(), {&input, 1});
  });
}

Array sort(const Array& x, const Dim& count, bool descending, bool gives_positions) {
  const graph::Sort kind{descending, gives_positions};
  const auto record = [&](Trace& trace, Operands traced) {
    const Array& input = traced[0].array();
    if (input.size() > INT32_MAX)
      fail<ValueError>("sorting takes at most ", INT32_MAX, " elements, not an array of shape ",
                       input.shape());
    Shape shape = input.shape();
    shape.back() = traced[1].scalar().to_dim();
    return trace.add(kind, gives_positions ? DType::Int32 : x.dtype(), shape, {&input, 1});
  };
  return dispatch(cat("leading ", kind.name(), descending ? " down" : " up"),
                  std::array<Operand, 2>{x, count}, record);
}

std::optional<Device> placement(const Array& x) {
  return Access::data(x).is_placed ? std::optional(x.device()) : std::nullopt;
}

}  // namespace samebits::primitive
