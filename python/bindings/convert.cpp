#include "convert.h"

#include <limits>
#include <string_view>

#include "foreign.h"
#include "messages.h"
#include "symbol.h"

namespace samebits::python {
namespace {

Scalar integer_scalar(nb::handle integer) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  const std::uint64_t large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw ValueError("an integer must fit in 64 bits; write it as a float if it is meant as one");
}

Index index_item(nb::handle item) {
  if (item.is_none()) return newaxis;
  if (item.is(Py_Ellipsis)) return ellipsis;
  if (PySlice_Check(item.ptr())) {
    const auto bound = [&](const char* name) { return from_python<std::optional<Dim>>(item.attr(name)); };
    return Slice{bound("start"), bound("stop"), bound("step").value_or(1).value()};
  }
  if (PyBool_Check(item.ptr())) refuse(item, "an integer as an index");
  if (is_sequence(item)) {
    const nb::object dtype = nb::len(item) == 0 ? nb::cast(DType::Int64) : nb::none();
    return from_python<Array>(
        nb::module_::import_("samebits").attr("asarray")(item, nb::arg("dtype") = dtype));
  }
  if (!is_numpy_scalar(item) && is_array_like(item)) return from_python<Array>(item);
  return from_python<Dim>(item);
}

Padding padding(nb::handle width) {
  const Shape sides = from_python<Shape>(width);
  if (sides.empty() || sides.size() > 2) refuse(width, "a width, or a pair of widths (before, after)");
  return {sides.front(), sides.back()};
}

template <class Items>
nb::object to_tuple(const Items& items) {
  nb::list list;
  for (const auto& item : items) list.append(to_python(item));
  return checked(PyList_AsTuple(list.ptr()));
}

template <class Struct>
NamedTuple<Struct> to_named_tuple(const char* name, const std::vector<Array>& fields) {
  return nb::borrow<NamedTuple<Struct>>(
      nb::module_::import_("samebits.typing").attr(name)(*to_tuple(fields)));
}

}  // namespace

void refuse(nb::handle object, const std::string& expected) {
  throw TypeError("expected " + expected + ", but got " + nb::inst_name(object).c_str());
}

void Declaration::blame(int parameter) const {
  const std::string_view line = pattern;
  const std::size_t end = line.find(": {" + std::to_string(parameter) + "}");
  if (end == std::string_view::npos) rethrow_with_prefix(std::string(name) + ": ");
  const std::size_t start = line.find_last_of("( *", end - 1) + 1;
  rethrow_with_prefix(std::string(name) + ": argument '" + std::string(line.substr(start, end - start)) +
                      "': ");
}

const Array* as_array(nb::handle object) {
  static const nb::handle type = nb::type<Array>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<Array>(object) : nullptr;
}

const Quantized* as_quantized(nb::handle object) {
  static const nb::handle type = nb::type<Quantized>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<Quantized>(object) : nullptr;
}

std::optional<Scalar> as_scalar(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (PyBool_Check(pointer)) return Scalar(pointer == Py_True);
  if (PyLong_Check(pointer)) return integer_scalar(object);
  if (PyFloat_Check(pointer) && !is_numpy_scalar(object)) return Scalar(PyFloat_AS_DOUBLE(pointer));
  if (const Symbol* symbol = as_symbol(object)) return symbol->scalar;
  return std::nullopt;
}

std::optional<Operand> as_operand(nb::handle object) {
  if (const Array* array = as_array(object)) return *array;
  if (const std::optional<Scalar> scalar = as_scalar(object)) return *scalar;
  if (is_array_like(object)) return import_array(object);
  return std::nullopt;
}

bool Parameter<bool>::from(nb::handle object) {
  const int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

int Parameter<int>::from(nb::handle object) {
  if (PyBool_Check(object.ptr())) refuse(object, "an integer as an axis or a count");
  const std::int64_t value = from_python<Dim>(object).value();
  if (value < std::numeric_limits<int>::min() || value > std::numeric_limits<int>::max()) {
    throw ValueError(std::to_string(value) + " is out of range for an axis or a count");
  }
  return static_cast<int>(value);
}

std::string Parameter<std::string>::from(nb::handle object) {
  std::string text;
  if (!nb::try_cast(object, text)) refuse(object, "a string");
  return text;
}

Dim Parameter<Dim>::from(nb::handle object) {
  if (const Symbol* symbol = as_symbol(object)) return symbol->scalar.to_dim();
  if (PyIndex_Check(object.ptr()) == 0) refuse(object, "an integer");
  return integer_scalar(checked(PyNumber_Index(object.ptr()))).to_dim();
}

Scalar Parameter<Scalar>::from(nb::handle object) {
  const bool has_item = is_numpy_scalar(object) || as_array(object) != nullptr;
  const std::optional<Scalar> scalar = as_scalar(has_item ? object.attr("item")() : nb::borrow(object));
  if (!scalar) refuse(object, "a number");
  return *scalar;
}

Setting Parameter<Setting>::from(nb::handle object) {
  if (is_numpy_scalar(object)) return {from_python<Scalar>(object)};
  if (std::optional<Operand> operand = as_operand(object)) return {std::move(*operand)};
  if (PyIndex_Check(object.ptr()) == 0) refuse(object, "a number or an array");
  return {from_python<Dim>(object)};
}

Shape Parameter<Shape>::from(nb::handle object) {
  if (!is_sequence(object)) return {from_python<Dim>(object)};
  Shape shape;
  for (const nb::handle size : object) shape.push_back(from_python<Dim>(size));
  return shape;
}

// As in NumPy, the sizes come one by one or as one sequence.
Variadic<Shape> Parameter<Variadic<Shape>>::from(nb::handle object) {
  const auto sizes = nb::borrow<nb::tuple>(object);
  return {from_python<Shape>(sizes.size() == 1 ? sizes[0].ptr() : sizes.ptr())};
}

Axes Parameter<Axes>::from(nb::handle object) {
  if (object.is_none()) return {};
  if (is_sequence(object)) return from_python<std::vector<int>>(object);
  return from_python<int>(object);
}

Variadic<Axes> Parameter<Variadic<Axes>>::from(nb::handle object) {
  const auto axes = nb::borrow<nb::tuple>(object);
  if (axes.empty()) return {};
  return {from_python<Axes>(axes.size() == 1 ? axes[0].ptr() : axes.ptr())};
}

NoOutput Parameter<NoOutput>::from(nb::handle object) {
  if (!object.is_none()) refuse(object, "None (the result is always a new array)");
  return {};
}

Array Parameter<Array>::from(nb::handle object) {
  if (const Array* array = as_array(object)) return *array;
  if (!is_array_like(object)) {
    refuse(object, as_quantized(object) != nullptr
                       ? "an array (only quantized_matmul and dequantize take quantised weights)"
                       : "an array (samebits.asarray makes one)");
  }
  return import_array(object);
}

Operand Parameter<Operand>::from(nb::handle object) {
  std::optional<Operand> operand = as_operand(object);
  if (!operand) refuse(object, "an array or a number");
  return std::move(*operand);
}

Quantized Parameter<Quantized>::from(nb::handle object) {
  const Quantized* weights = as_quantized(object);
  if (weights == nullptr) refuse(object, "quantised weights (samebits.quantize makes them)");
  return *weights;
}

DType Parameter<DType>::from(nb::handle object) {
  if (nb::isinstance(object, nb::type<DType>())) return nb::cast<DType>(object);
  return dtype_named(nb::cast<std::string>(numpy_support("dtype_name")(object)));
}

Device Parameter<Device>::from(nb::handle object) {
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (!nb::isinstance<nb::str>(object)) refuse(object, "a device or its name");
  const auto name = nb::cast<std::string>(object);
  return without_gil([&] { return Device(name); });
}

std::vector<Index> Parameter<std::vector<Index>>::from(nb::handle object) {
  if (!PyTuple_Check(object.ptr())) return {index_item(object)};
  std::vector<Index> items;
  for (const nb::handle item : object) items.push_back(index_item(item));
  return items;
}

std::vector<Padding> Parameter<std::vector<Padding>>::from(nb::handle object) {
  if (!is_sequence(object) || (nb::len(object) > 0 && !is_sequence(object[0]))) return {padding(object)};
  std::vector<Padding> widths;
  for (const nb::handle width : object) widths.push_back(padding(width));
  return widths;
}

nb::object to_python(const Scalar& scalar) {
  return scalar.is_symbolic() ? nb::cast(Symbol{scalar}) : concrete(scalar);
}

ShapeTuple to_python(const Shape& shape) { return nb::borrow<ShapeTuple>(to_tuple(shape)); }

ArrayTuple to_python(const std::vector<Array>& arrays) { return nb::borrow<ArrayTuple>(to_tuple(arrays)); }

ArrayTuple to_python(const std::pair<Array, Array>& arrays) {
  return to_python(std::vector{arrays.first, arrays.second});
}

NamedTuple<UniqueCounts> to_python(const UniqueCounts& results) {
  return to_named_tuple<UniqueCounts>("UniqueCounts", {results.values, results.counts});
}

NamedTuple<UniqueInverse> to_python(const UniqueInverse& results) {
  return to_named_tuple<UniqueInverse>("UniqueInverse", {results.values, results.inverse_indices});
}

NamedTuple<UniqueAll> to_python(const UniqueAll& results) {
  return to_named_tuple<UniqueAll>(
      "UniqueAll", {results.values, results.indices, results.inverse_indices, results.counts});
}

}  // namespace samebits::python
