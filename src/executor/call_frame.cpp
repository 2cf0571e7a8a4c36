// A call's arrays. What a convention says about them is in conventions.cpp.
#include "executor/call_frame.h"

#include <algorithm>

#include "array/donation.h"
#include "array/footprints.h"
#include "array/transfer.h"
#include "core/fail.h"
#include "core/hash.h"

namespace samebits::executor {

using detail::Access;

CallFrame::CallFrame(const Function::Call& call, const CompileOptions& options,
                     const ArgumentConvention* convention)
    : call_(call), options_(options), convention_(convention) {
  inputs_.reserve(call.arguments.size());
  for (const Operand& argument : call.arguments) {
    if (!argument.is_array()) continue;
    const detail::ArrayData& data = Access::data(argument.array());
    if (data.is_placed) registry::require_device(device_, data.device);
    inputs_.push_back(&argument.array());

    const array::Extents& extents = data.geometry->extents;
    hash_ = hash_all(hash_ ^ (extents.size() << 8 | static_cast<std::size_t>(data.geometry->dtype)));
    if (options.shapeless) continue;
    for (const std::int64_t extent : extents) hash_ = hash_all(hash_ ^ static_cast<std::size_t>(extent));
  }
  // Where the outputs are given, they too decide the device.
  for (const Array& output : call.outputs)
    registry::require_device(device_, array::concrete(output, "write into").device);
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

void CallFrame::accept_outputs(Copy copy) {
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
    if (written.overlapping(*inputs_[i]) > 0) replace_input(i, copy(*inputs_[i]));
  }
}

void CallFrame::gather_inputs(std::span<const Array> constants, detail::DeviceState* device, Copy copy) {
  for (const Array& constant : constants) inputs_.push_back(&constant);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Array& input = *inputs_[i];
    array::check_not_overwritten(Access::data(input));
    if (Access::data(input).device != device)
      replace_input(i, array::copy_through_host(input, device, false));
  }
  accept_outputs(copy);
  accept_donations();
}

void CallFrame::check_output_count(std::size_t results) const {
  if (outputs().size() != results)
    fail<ValueError>("the function has ", results, " results, but ", outputs().size(), " outputs were given");
}

void CallFrame::check_output(std::size_t i, DType dtype, std::span<const symbolic::Expr> shape) const {
  const Array& output = outputs()[i];
  if (output.dtype() != dtype)
    fail<TypeError>("result ", i, " is ", dtype, ", but its output is ", output.dtype());
  const auto value_of = [&](const symbolic::Expr& size) { return size.evaluate(bindings_); };
  if (std::ranges::equal(shape, Access::data(output).geometry->extents, {}, value_of)) return;
  const auto extents = symbolic::evaluate(shape, bindings_);
  fail<ShapeError>("result ", i, " has shape ", Shape(extents.begin(), extents.end()),
                   ", but its output has shape ", output.shape());
}

}  // namespace samebits::executor
