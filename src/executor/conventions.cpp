// Making a calling convention from a call, and binding a later call to one.
#include <algorithm>
#include <bit>

#include "core/fail.h"
#include "executor/call_frame.h"

namespace samebits::executor {
namespace {

using detail::Access;
using detail::ArrayData;
using symbolic::Expr;
using ArrayArgument = ArgumentConvention::ArrayArgument;
using NumberArgument = ArgumentConvention::NumberArgument;
using FixedArgument = ArgumentConvention::FixedArgument;
using Field = LayoutConvention::Symbol::Field;

bool is_fixed(const Scalar& scalar) {
  return scalar.kind() == Scalar::Kind::Bool || Access::is_above_int64(scalar);
}
bool is_real(const Scalar& scalar) { return scalar.kind() == Scalar::Kind::Real; }

std::int64_t word_of(const Scalar& scalar) {
  return is_real(scalar) ? std::bit_cast<std::int64_t>(Access::real(scalar)) : Access::integer(scalar);
}

bool fits(const ArrayArgument& wanted, const Operand& given) {
  if (!given.is_array()) return false;
  const ArrayData& data = Access::data(given.array());
  const auto allows = [](const Expr& size, std::int64_t extent) {
    return size.constant().value_or(extent) == extent;
  };
  return data.geometry->dtype == wanted.dtype && data.is_placed == wanted.is_placed &&
         std::ranges::equal(wanted.shape, data.geometry->extents, allows);
}

bool fits(const NumberArgument& wanted, const Operand& given) {
  return !given.is_array() && !is_fixed(given.scalar()) && is_real(given.scalar()) == wanted.is_real;
}

bool fits(const FixedArgument& wanted, const Operand& given) {
  return !given.is_array() && is_fixed(given.scalar()) && word_of(given.scalar()) == wanted.bits &&
         (given.scalar().kind() == Scalar::Kind::Bool) == wanted.is_bool;
}

bool fills_buffer(const ArrayData& data) { return data.geometry->is_contiguous && data.offset == 0; }

/// No step is ever taken along an axis of one element.
std::int64_t stride_of(const ArrayData& data, std::size_t axis) {
  return data.geometry->extents[axis] == 1 ? 0 : data.geometry->strides[axis];
}

bool is_special_stride(std::int64_t stride) { return stride == 0 || stride == 1; }

bool fits(const ArrayLayout& wanted, const ArrayData& data) {
  if (fills_buffer(data) == wanted.buffer_size.has_value()) return false;
  if (data.geometry->is_contiguous || wanted.strides.empty())
    return data.geometry->is_contiguous && wanted.strides.empty();
  for (std::size_t axis = 0; axis < wanted.strides.size(); ++axis) {
    const auto constant = wanted.strides[axis].constant();
    if (constant ? *constant != stride_of(data, axis) : is_special_stride(stride_of(data, axis)))
      return false;
  }
  return true;
}

}  // namespace

ArgumentConvention CallFrame::describe_arguments() {
  if (convention_ != nullptr) {
    if (!bind(*convention_))
      fail<Error>("internal error: a call does not fit the convention of ", options_.name);
    return *convention_;
  }
  ArgumentConvention convention;
  for (int i = 0; i < std::ssize(call_.arguments); ++i) {
    const auto new_symbol = [&](std::optional<int> axis) {
      convention.symbols.push_back({i, axis});
      return static_cast<int>(convention.symbols.size()) - 1;
    };
    const Operand& argument = call_.arguments[i];
    if (argument.is_array()) {
      const ArrayData& data = Access::data(argument.array());
      symbolic::Exprs shape(data.geometry->extents.begin(), data.geometry->extents.end());
      for (int axis = 0; options_.shapeless && axis < std::ssize(shape); ++axis)
        shape[axis] = Expr::size_symbol(new_symbol(axis));
      convention.arguments.emplace_back(
          ArrayArgument{data.geometry->dtype, std::move(shape), data.is_placed});
    } else if (const Scalar& scalar = argument.scalar(); is_fixed(scalar)) {
      convention.arguments.emplace_back(FixedArgument{scalar.kind() == Scalar::Kind::Bool, word_of(scalar)});
    } else {
      convention.arguments.emplace_back(NumberArgument{is_real(scalar), new_symbol({})});
    }
  }
  bind(convention);
  return convention;
}

bool CallFrame::bind(const ArgumentConvention& convention) {
  const auto fits_any = [](const auto& wanted, const Operand& given) {
    return std::visit([&](const auto& kind) { return fits(kind, given); }, wanted);
  };
  if (!std::ranges::equal(convention.arguments, call_.arguments, fits_any)) return false;
  argument_symbols_ = convention.symbols.size();
  bindings_.resize(argument_symbols_);
  std::ranges::transform(convention.symbols, bindings_.begin(),
                         [&](const ArgumentConvention::Symbol& symbol) {
                           const Operand& argument = call_.arguments[symbol.argument];
                           return symbol.axis ? Access::data(argument.array()).geometry->extents[*symbol.axis]
                                              : word_of(argument.scalar());
                         });
  return true;
}

const ArrayData& CallFrame::array(std::size_t number) const {
  return Access::data(number < inputs_.size() ? *inputs_[number] : outputs()[number - inputs_.size()]);
}

LayoutConvention CallFrame::describe_layouts() {
  LayoutConvention convention;
  for (int i = 0; i < std::ssize(inputs_) + std::ssize(outputs()); ++i) {
    const auto new_symbol = [&](Field field, int axis = 0) {
      convention.symbols.push_back({field, i, axis});
      return static_cast<int>(argument_symbols_ + convention.symbols.size()) - 1;
    };
    const ArrayData& data = array(i);
    ArrayLayout& layout = (i < std::ssize(inputs_) ? convention.inputs : convention.outputs).emplace_back();
    layout.is_donated = is_donated(i);
    if (fills_buffer(data)) continue;
    layout.offset = Expr::size_symbol(new_symbol(Field::Offset));
    layout.buffer_size = Expr::size_symbol(new_symbol(Field::BufferSize));
    if (data.geometry->is_contiguous) continue;
    for (int axis = 0; axis < std::ssize(data.geometry->extents); ++axis) {
      const std::int64_t stride = stride_of(data, axis);
      const bool is_symbol = options_.shapeless && !is_special_stride(stride);
      layout.strides.push_back(is_symbol ? Expr::integer_symbol(new_symbol(Field::Stride, axis)) : stride);
    }
  }
  bind(convention);
  return convention;
}

bool CallFrame::bind(const LayoutConvention& convention) {
  if (convention.outputs.size() != outputs().size()) return false;
  std::size_t number = 0;
  for (const std::vector<ArrayLayout>* layouts : {&convention.inputs, &convention.outputs}) {
    for (const ArrayLayout& layout : *layouts) {
      if (layout.is_donated != is_donated(number) || !fits(layout, array(number))) return false;
      ++number;
    }
  }
  bindings_.resize(argument_symbols_);
  for (const auto& [field, which, axis] : convention.symbols) {
    const ArrayData& data = array(which);
    switch (field) {
      case Field::Offset: bindings_.push_back(data.offset); break;
      case Field::BufferSize: bindings_.push_back(data.offset + data.geometry->highest + 1); break;
      case Field::Stride: bindings_.push_back(data.geometry->strides[axis]); break;
    }
  }
  return true;
}

}  // namespace samebits::executor
