#include "samebits/kernel.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "core/fail.h"
#include "core/targets.h"
#include "dispatch/eager.h"
#include "emit/emit.h"
#include "host/scalar.h"
#include "recorder/recorder.h"

namespace samebits::lang {

struct Kernel::State : kernel::CustomKernel {
  /// Tells this kernel from others among the eager operations.
  std::uint64_t serial = 0;
};

namespace {

using kernel::CustomKernel;
using Operands = std::span<const Operand>;

void check_arguments(const CustomKernel& kernel, const Launch& launch, Operands arguments) {
  if (arguments.size() != kernel.arguments.size()) {
    fail<TypeError>(kernel.name, " takes ", kernel.arguments.size(), " arguments, not ", arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto [dtype, is_array] = kernel.arguments[i];
    const Operand& given = arguments[i];
    if (given.is_array() != is_array || (is_array && given.array().dtype() != dtype)) {
      fail<TypeError>("argument ", i, " of ", kernel.name, " must be ",
                      is_array ? cat("an array of ", dtype) : "a number", ", not ",
                      given.is_array() ? cat("an array of ", given.array().dtype()) : "a number");
    }
    if (!is_array && !is_float(dtype) && given.scalar().kind() == Scalar::Kind::Real) {
      fail<TypeError>("argument ", i, " of ", kernel.name, " is a real number, but its parameter is ", dtype);
    }
  }
  const auto outputs = std::ranges::count_if(
      kernel.buffers, [](const CustomKernel::Buffer& buffer) { return buffer.is_output && !buffer.start; });
  if (std::ssize(launch.outputs) != outputs) {
    fail<ValueError>(kernel.name, " has ", outputs, " outputs, but its launch gives ", launch.outputs.size(),
                     " shapes");
  }
}

Dim checked_size(const CustomKernel& kernel, const CustomKernel::Buffer& buffer, const Shape& shape) {
  if (shape.size() > kMaxRank || std::ranges::any_of(shape, [](const Dim& extent) { return extent < 0; })) {
    fail<ShapeError>(kernel.name, " cannot have an array of shape ", shape);
  }
  Dim size = 1;
  for (const Dim& extent : shape) size = size * extent;
  if (!buffer.may_be_large && size > INT32_MAX) {
    fail<ValueError>(kernel.name, " indexes with int32, which cannot reach all of an array of shape ", shape,
                     "; index it with int64, and take its long_size");
  }
  return size;
}

/// A constant integer must not pass through a double, which has too few bits.
std::pair<DType, symbolic::Number> parameter_for(const Scalar& value, DType dtype) {
  const std::uint64_t bits = trace::bits_of(value, dtype);  // throws now if this call's value does not fit
  if (value.is_symbolic() || value.kind() == Scalar::Kind::Real) return {dtype, trace::number_of(value)};
  if (is_float(dtype))
    return {dtype, symbolic::Number::real(std::bit_cast<double>(host::cast(bits, dtype, DType::Float64)))};
  const auto integer = static_cast<std::int64_t>(host::cast(bits, dtype, DType::Int64));
  // A formula is an int64, so the upper half of uint64 travels as the same bits of that type.
  return {dtype == DType::UInt64 && integer < 0 ? DType::Int64 : dtype, symbolic::Expr(integer)};
}

std::vector<Array> add_call(trace::Trace& trace, const std::shared_ptr<const CustomKernel>& kernel,
                            const Launch& launch, Operands arguments) {
  if (launch.groups < 0 || launch.groups > INT32_MAX / kernel->code.group_size) {
    fail<ValueError>(kernel->name, " cannot run ", launch.groups, " groups: a launch has 0 to ", INT32_MAX,
                     " threads");
  }
  std::vector<Array> inputs;
  for (const Operand& argument : arguments) {
    if (argument.is_array()) inputs.push_back(argument.array());
  }
  graph::Call call{kernel, {}, {}, trace::expr_of(launch.groups)};
  std::vector<Shape> shapes;
  auto given = launch.outputs.begin();
  for (const CustomKernel::Buffer& buffer : kernel->buffers) {
    if (!buffer.is_output) continue;
    shapes.push_back(buffer.start ? inputs[*buffer.start].shape() : *given++);
    call.outputs.emplace_back(buffer.dtype, trace::exprs_of(shapes.back()));
  }
  for (const auto [source, index] : kernel->parameters) {
    if (source == CustomKernel::Parameter::Source::Argument) {
      call.parameters.push_back(parameter_for(arguments[index].scalar(), kernel->arguments[index].dtype));
      continue;
    }
    const CustomKernel::Buffer& buffer = kernel->buffers[index];
    const Dim size = checked_size(
        *kernel, buffer, buffer.is_output ? shapes[buffer.position] : inputs[buffer.position].shape());
    if (source == CustomKernel::Parameter::Source::LongBufferSize) {
      call.parameters.emplace_back(DType::Int64, trace::expr_of(size));
    } else {
      call.parameters.emplace_back(DType::Int32, trace::expr_of(size > INT32_MAX ? INT32_MAX : size));
    }
  }

  Array node = trace.add(call, DType::Bool, {}, inputs);
  if (launch.device) node = trace.place(node, *launch.device);
  std::vector<Array> outputs;
  outputs.reserve(call.outputs.size());
  for (int i = 0; i < std::ssize(call.outputs); ++i) {
    outputs.push_back(trace.add(graph::Result{i}, call.outputs[i].first, shapes[i], {&node, 1}));
  }
  return outputs;
}

}  // namespace

Kernel::Kernel(const KernelOptions& options, const std::function<void()>& record) {
  static std::atomic<std::uint64_t> count = 0;
  state_ = std::make_shared<const State>(State{record_kernel(options, record), ++count});
}

std::vector<Array> Kernel::run(const Launch& launch, Operands arguments) const {
  check_arguments(*state_, launch, arguments);
  if (trace::Trace* trace = trace::Trace::current()) return add_call(*trace, state_, launch, arguments);

  // The launch's sizes travel as operands, so that one trace serves them all.
  std::vector<Operand> operands(arguments.begin(), arguments.end());
  operands.emplace_back(launch.groups);
  std::string variant = cat("kernel ", state_->serial, " on ", launch.device ? launch.device->name() : "");
  for (const Shape& shape : launch.outputs) {
    operands.insert(operands.end(), shape.begin(), shape.end());
    variant += cat(' ', shape.size());
  }
  return dispatch::run_eagerly(variant, operands, [&](Operands traced) {
    auto next = traced.subspan(arguments.size()).begin();
    Launch symbolic = launch;
    symbolic.groups = (next++)->scalar().to_dim();
    for (Shape& shape : symbolic.outputs) {
      for (Dim& extent : shape) extent = (next++)->scalar().to_dim();
    }
    return Function::Results{
        add_call(*trace::Trace::current(), state_, symbolic, traced.first(arguments.size()))};
  });
}

Dim Kernel::groups_for(const Dim& threads) const {
  return (threads + state_->code.group_size - 1) / state_->code.group_size;
}

std::string Kernel::source(std::string_view target) const {
  const Target machine = target_named(target);
  return emit::source(state_->for_target(machine), machine).text;
}

}  // namespace samebits::lang
