#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/op.h"
#include "core/quantization.h"
#include "samebits/array.h"
#include "samebits/transforms.h"

/// The few operations from which all public ones are composed. Each adds to the current trace, or else runs
/// at once. They check devices; unless a comment says more, the caller has checked the rest, and axes are in
/// [0, ndim). See graph/graph.h for what each means.
namespace samebits::primitive {

/// Promotes and broadcasts as the contract says, with clear errors. Integers and bools given to a float-only
/// operation become float32. Plain numbers alone are taken as bool, int64 or float32.
Array elementwise(Op op, std::span<const Operand> operands);
/// Cast, SaturatingCast or Bitcast.
Array convert(Op op, const Array& x, DType dtype);

// Without a device, the result goes along to the device of whichever array it meets.

/// Throws ValueError if an integer does not fit the dtype.
Array fill(const Scalar& value, DType dtype, const Shape& shape, std::optional<Device> device);
Array iota(const Dim& count, DType dtype, std::optional<Device> device);

Array reshape(const Array& x, const Shape& shape);
Array permute(const Array& x, const std::vector<int>& axes);
/// NumPy's rule, with a ShapeError that prints both shapes.
Array broadcast(const Array& x, const Shape& shape);
Array slice(const Array& x, const Shape& starts, const std::vector<std::int64_t>& steps, const Shape& shape);
/// The patch has the base's dtype and rank.
Array update(const Array& base, const Array& patch, const Shape& starts,
             const std::vector<std::int64_t>& steps);
/// `inputs` are those of the node.
Array scatter(std::optional<Op> op, std::span<const Array> inputs, const std::vector<int>& axes,
              const Shape& starts, const std::vector<std::int64_t>& steps);
/// The parts have one dtype.
Array concat(std::span<const Array> parts, int axis);
Array gather(const Array& source, const Array& indices, int axis);
Array reduce(Op op, const Array& x);
/// `a` and `b` have one dtype and one last axis, which is not empty. Their other axes broadcast, with each
/// other and with `experts`, which choose along a further first axis of `b`.
Array product(const Array& a, const Array& b, const std::optional<Array>& experts = {});
/// `inputs` are those of the node, and the weights have `rows` rows.
Array quantized_product(const quantization::Format& format, std::int64_t rows, std::span<const Array> inputs);
Array scan(const Array& x);
/// The first `count` elements of each sorted row, or their positions. Throws ValueError if `x` is too large.
Array sort(const Array& x, const Dim& count, bool descending, bool gives_positions);

// These matter only to a transform.
Array stop_gradient(const Array& x);
/// `f(inputs)`, with these rules for its first `arguments` inputs.
Arrays with_rules(const ArrayFunction& f, std::shared_ptr<const DerivativeRules> rules, const Arrays& inputs,
                  std::size_t arguments);

/// The shape to which both broadcast, or a ShapeError that prints them.
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// Which axes of `shape` repeat the one element that `from` has along them, or a ShapeError.
std::vector<bool> repeated_axes(const Shape& from, const Shape& shape);
/// The type in which operands meet, plain numbers included.
DType common_type(std::span<const Operand> operands);
/// The device of `x`, unless it was made without one: what to pass to `fill` for a companion of `x`.
std::optional<Device> placement(const Array& x);

}  // namespace samebits::primitive
