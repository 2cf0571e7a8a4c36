#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convert.h"

// The operations whose `@python` line ends in `adapted`: they take other arguments in Python than in C++. An
// adapter has the Python function's name and parameters. It runs without the GIL.
namespace samebits::python::adapters {

Array arange(const Scalar& start, const std::optional<Scalar>& stop, const Scalar& step,
             std::optional<DType> dtype, std::optional<Device> device);
Array astype(const Array& x, DType dtype, bool saturate, bool copy, std::optional<Device> device);
std::vector<Array> meshgrid(const Variadic<std::vector<Array>>& arrays, const std::string& indexing);
Array repeat(const Array& x, const Setting& repeats, std::optional<int> axis);
Array reshape(const Array& x, const Shape& shape, std::optional<bool> copy);
Array roll(const Array& x, Shape shifts, const Axes& axes);
Array sample(const Array& key, const Array& logits, const Setting& temperature,
             const std::optional<Setting>& top_k, const Setting& top_p, const Setting& min_p,
             const std::optional<Dim>& max_top_k);
Array searchsorted(const Array& x, const Operand& values, const std::string& side,
                   const std::optional<Array>& sorter);
std::vector<Array> split(const Array& x, const CountOr<Shape>& cuts, int axis);
Array tensordot(const Array& a, const Array& b, const CountOr<std::vector<std::vector<int>>>& axes,
                std::optional<DType> dtype);
Array transpose(const Array& x, const Variadic<Axes>& axes);

// The methods to which `numpy.sum(x)` and its kin pass their keywords.
Array all(const Array& x, const Axes& axes, bool keepdims, NoOutput out);
Array any(const Array& x, const Axes& axes, bool keepdims, NoOutput out);
Array max(const Array& x, const Axes& axes, bool keepdims, NoOutput out);
Array min(const Array& x, const Axes& axes, bool keepdims, NoOutput out);
Array sum(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput out);
Array prod(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput out);
Array mean(const Array& x, const Axes& axes, bool keepdims, std::optional<DType> dtype, NoOutput out);
Array var(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction,
          std::optional<DType> dtype, NoOutput out, const Scalar& ddof);
Array std(const Array& x, const Axes& axes, bool keepdims, const Scalar& correction,
          std::optional<DType> dtype, NoOutput out, const Scalar& ddof);

}  // namespace samebits::python::adapters
