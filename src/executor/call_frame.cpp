#include "executor/call_frame.h"

#include <algorithm>
#include <bit>

#include "array/footprints.h"
#include "array/transfer.h"
#include "core/fail.h"

namespace samebits::executor {
namespace {

using detail::Access;
using detail::ArrayData;
using symbolic::Expr;

/// A bool, and an integer beyond int64, select a trace. Other numbers are symbols.
bool is_static(const Scalar& scalar) {
  return scalar.kind() == Scalar::Kind::Bool || Access::is_above_int64(scalar);
}

enum class LayoutClass : std::uint8_t { Dense, Shifted, Strided };

LayoutClass layout_class(const ArrayData& data) {
  if (!data.geometry->is_contiguous) return LayoutClass::Strided;
  return data.offset == 0 ? LayoutClass::Dense : LayoutClass::Shifted;
}

/// The stride that a program is built for, or none if it takes the stride as a symbol.
std::optional<std::int64_t> fixed_stride(const array::Geometry& geometry, std::size_t axis, bool shapeless) {
  const std::int64_t stride = geometry.extents[axis] == 1 ? 0 : geometry.strides[axis];
  return !shapeless || stride == 0 || stride == 1 ? std::optional(stride) : std::nullopt;
}

}  // namespace

CallFrame::CallFrame(const Function::Call& call, const CompileOptions& options)
    : call_(call), options_(options) {
  const std::size_t count = call.arguments.size();
  trace_key_.reserve(6 * count + 1);
  layout_key_.reserve(2 * count + 1);
  bindings_.reserve(4 * count);
  inputs_.reserve(count);
  for (const Operand& argument : call.arguments) {
    argument.is_array() ? bind_array(argument.array()) : bind_scalar(argument.scalar());
  }
  // Where the outputs are given, they too decide the device.
  for (const Array& output : call.outputs)
    registry::require_device(device_, array::concrete(output, "write into").device);
  trace_key_.push_back(reinterpret_cast<std::intptr_t>(device_));
}

void CallFrame::bind_array(const Array& array) {
  const ArrayData& data = Access::data(array);
  if (data.trace != 0) {
    trace::Trace::owner_of(data.trace);
    array::concrete(array, "inspect a function on");
  }
  if (data.is_placed) registry::require_device(device_, data.device);
  const array::Extents& extents = data.geometry->extents;
  trace_key_.push_back(static_cast<int>(data.geometry->dtype) | (data.is_placed ? 0x100 : 0) |
                       std::ssize(extents) << 9);
  auto& sizes = options_.shapeless ? bindings_ : trace_key_;
  for (const std::int64_t extent : extents) sizes.push_back(extent);
  inputs_.push_back(&array);
}

void CallFrame::bind_scalar(const Scalar& scalar) {
  if (scalar.is_symbolic()) trace::number_of(scalar);  // throws if its trace has ended
  trace_key_.push_back(Access::is_above_int64(scalar) ? -4 : -1 - static_cast<int>(scalar.kind()));
  const bool is_real = scalar.kind() == Scalar::Kind::Real;
  (is_static(scalar) ? trace_key_ : bindings_)
      .push_back(is_real ? std::bit_cast<std::int64_t>(Access::real(scalar)) : Access::integer(scalar));
}

std::vector<Operand> CallFrame::traced_arguments(trace::Trace& trace) const {
  std::vector<Operand> traced;
  int symbol = 0;
  for (const Operand& argument : call_.arguments) {
    if (argument.is_array()) {
      Shape shape = argument.array().shape();
      if (options_.shapeless) {
        for (Dim& size : shape) size = trace.dim(Expr::size_symbol(symbol++), size.value());
      }
      traced.emplace_back(
          trace.add_argument(argument.array().dtype(), shape, Access::data(argument.array()).is_placed));
    } else if (const Scalar& scalar = argument.scalar(); is_static(scalar)) {
      traced.push_back(argument);
    } else if (scalar.kind() == Scalar::Kind::Real) {
      traced.emplace_back(trace.real(symbolic::Number::real_symbol(symbol++), Access::real(scalar)));
    } else {
      traced.emplace_back(trace.dim(Expr::integer_symbol(symbol++), Access::integer(scalar)));
    }
  }
  return traced;
}

void CallFrame::replace_input(std::size_t input, Array array) {
  inputs_[input] = replacements_.emplace_back(std::make_unique<const Array>(std::move(array))).get();
}

bool CallFrame::is_donated(std::size_t input) const { return std::ranges::binary_search(donated_, input); }

void CallFrame::accept_donations() {
  if (options_.donate.empty() && call_.donate.empty()) return;
  std::pmr::vector<bool> is_offered(call_.arguments.size(), false, &memory_);
  for (const std::span<const int> positions : {std::span(options_.donate), call_.donate}) {
    for (const int position : positions) {
      if (position < 0 || position >= std::ssize(call_.arguments) || !call_.arguments[position].is_array()) {
        fail<ValueError>("argument ", position, " of ", options_.name,
                         " is donated, but there is no array there");
      }
      is_offered[position] = true;
    }
  }
  // A donation is an offer: memory that cannot safely be written is left alone.
  const array::Footprints inputs(inputs_, &memory_);
  const auto can_be_written = [&](const Array& array) {
    return !array.is_read_only() && inputs.overlapping(array) <= 1 &&
           !Access::data(array).geometry->may_overlap_itself();
  };
  for (std::size_t position = 0, input = 0; position < is_offered.size(); ++position) {
    if (is_offered[position] && can_be_written(*inputs_[input])) donated_.push_back(input);
    if (call_.arguments[position].is_array()) ++input;
  }
}

void CallFrame::accept_outputs() {
  if (outputs().empty()) return;
  std::pmr::vector<const Array*> arrays(outputs().size(), &memory_);
  std::ranges::transform(outputs(), arrays.begin(), [](const Array& output) { return &output; });
  const array::Footprints written(arrays, &memory_);
  for (std::size_t i = 0; i < outputs().size(); ++i) {
    const Array& output = outputs()[i];
    if (output.is_read_only()) fail<ValueError>("output ", i, " is read-only");
    if (Access::data(output).geometry->may_overlap_itself() || written.overlapping(output) > 1) {
      fail<ValueError>("the elements of output ", i,
                       " may share memory with each other or with another output");
    }
  }
  // Kernels assume that what they write is not also an input.
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (written.overlapping(*inputs_[i]) > 0) replace_input(i, inputs_[i]->copy());
  }
}

void CallFrame::bind_layouts(std::span<const Array> captures, detail::DeviceState* device) {
  for (const Array& capture : captures) inputs_.push_back(&capture);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Array& input = *inputs_[i];
    if (Access::data(input).device != device)
      replace_input(i, array::copy_through_host(input, device, false));
  }
  accept_outputs();
  accept_donations();

  layout_symbols_start_ = static_cast<int>(bindings_.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) bind_layout(*inputs_[i], is_donated(i));
  for (const Array& output : outputs()) bind_layout(output, false);
}

void CallFrame::bind_layout(const Array& array, bool is_donated) {
  const ArrayData& data = Access::data(array);
  const LayoutClass kind = layout_class(data);
  layout_key_.push_back(2 * static_cast<int>(kind) + (is_donated ? 1 : 0));
  if (kind == LayoutClass::Dense) return;
  bindings_.push_back(data.offset);
  bindings_.push_back(data.offset + data.geometry->highest + 1);
  if (kind == LayoutClass::Shifted) return;
  for (std::size_t axis = 0; axis < data.geometry->extents.size(); ++axis) {
    const auto fixed = fixed_stride(*data.geometry, axis, options_.shapeless);
    layout_key_.push_back(fixed.value_or(INT64_MIN));
    if (!fixed) bindings_.push_back(data.geometry->strides[axis]);
  }
}

fusion::Boundary CallFrame::boundary() const {
  int symbol = layout_symbols_start_;
  const auto describe = [&](const Array& array, bool is_donated) {
    const ArrayData& data = Access::data(array);
    const LayoutClass kind = layout_class(data);
    fusion::External external{.is_donated = is_donated};
    if (kind == LayoutClass::Dense) return external;
    external.offset = Expr::size_symbol(symbol++);
    external.buffer_size = Expr::size_symbol(symbol++);
    if (kind == LayoutClass::Shifted) return external;
    for (std::size_t axis = 0; axis < data.geometry->extents.size(); ++axis) {
      const auto fixed = fixed_stride(*data.geometry, axis, options_.shapeless);
      external.strides.push_back(fixed ? *fixed : Expr::integer_symbol(symbol++));
    }
    return external;
  };
  fusion::Boundary boundary;
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    boundary.inputs.push_back(describe(*inputs_[i], is_donated(i)));
  for (const Array& output : outputs()) boundary.outputs.push_back(describe(output, false));
  return boundary;
}

}  // namespace samebits::executor
