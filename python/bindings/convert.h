#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "gil.h"
#include "samebits/array.h"
#include "samebits/ops/axes.h"
#include "samebits/ops/indexing.h"
#include "samebits/ops/views.h"

// Python values to C++ ones and back. nanobind's own casters cannot say why a value was refused; these throw
// an error that does.
namespace samebits::python {

[[noreturn]] void refuse(nb::handle object, const std::string& expected);

/// What the library's own Array object holds; null for any other object.
const Array* as_array(nb::handle object);
/// A Python bool, int or float, or a symbol that stands for one.
std::optional<Scalar> as_scalar(nb::handle object);
/// A plain number, or an array of any library.
std::optional<Operand> as_operand(nb::handle object);
inline bool is_sequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// `from` converts an argument, and `kName` is its type in signatures and stubs.
template <class T>
struct Parameter;

#define SAMEBITS_PARAMETER(Type, name)                          \
  template <>                                                   \
  struct Parameter<Type> {                                      \
    static constexpr auto kName = nb::detail::const_name(name); \
    static Type from(nb::handle object);                        \
  }

SAMEBITS_PARAMETER(bool, "bool");
SAMEBITS_PARAMETER(int, "int");
SAMEBITS_PARAMETER(Dim, "int");
SAMEBITS_PARAMETER(Scalar, "float");
SAMEBITS_PARAMETER(Shape, "samebits.typing.Integers");
SAMEBITS_PARAMETER(Axes, "samebits.typing.Integers");
SAMEBITS_PARAMETER(Array, "samebits.typing.ArrayLike");
SAMEBITS_PARAMETER(Operand, "samebits.typing.Operand");
SAMEBITS_PARAMETER(DType, "samebits.typing.DTypeLike");
SAMEBITS_PARAMETER(Device, "samebits.typing.DeviceLike");
SAMEBITS_PARAMETER(std::vector<Index>, "samebits.typing.Index");
SAMEBITS_PARAMETER(std::vector<Padding>, "samebits.typing.PadWidth");

#undef SAMEBITS_PARAMETER

template <class T>
T from_python(nb::handle object) {
  return Parameter<T>::from(object);
}

template <class T>
struct Parameter<std::optional<T>> {
  static constexpr auto kName = Parameter<T>::kName;  // nanobind adds "| None"
  static std::optional<T> from(nb::handle object) {
    if (object.is_none()) return std::nullopt;
    return from_python<T>(object);
  }
};

template <class T>
struct Parameter<std::vector<T>> {
  static constexpr auto kName =
      nb::detail::const_name("collections.abc.Sequence[") + Parameter<T>::kName + nb::detail::const_name("]");
  static std::vector<T> from(nb::handle object) {
    if (!is_sequence(object)) refuse(object, "a tuple or a list");
    std::vector<T> items;
    for (const nb::handle item : object) items.push_back(from_python<T>(item));
    return items;
  }
};

/// An argument that is converted inside the call.
template <class T>
struct Argument {
  nb::handle object;
  T operator*() const { return from_python<T>(object); }
};

using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
using ArrayTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;

/// A Python number, or a symbol if the scalar is symbolic.
nb::object to_python(const Scalar& scalar);
ShapeTuple to_python(const Shape& shape);
ArrayTuple to_python(const std::vector<Array>& arrays);
inline Array to_python(Array array) { return array; }

/// A function of the library as nanobind should call it: arguments converted, then the GIL released.
template <class Result, class... Parameters>
auto adapt(Result (*function)(Parameters...)) {
  return [function](Argument<std::decay_t<Parameters>>... arguments) {
    const std::tuple<std::decay_t<Parameters>...> values{*arguments...};
    return to_python(without_gil([&] { return std::apply(function, values); }));
  };
}

inline nb::class_<Array> array_class() { return nb::borrow<nb::class_<Array>>(nb::type<Array>()); }

/// Takes over a new reference from Python's C API, or throws its error.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace samebits::python

template <class T>
struct nanobind::detail::type_caster<samebits::python::Argument<T>> {
  NB_TYPE_CASTER(samebits::python::Argument<T>, samebits::python::Parameter<T>::kName)

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = source;
    return true;
  }
};
