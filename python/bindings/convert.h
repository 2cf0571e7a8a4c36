#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "gil.h"
#include "samebits/array.h"
#include "samebits/ops/axes.h"
#include "samebits/ops/indexing.h"
#include "samebits/ops/views.h"
#include "samebits/quantized.h"
#include "samebits/sorting.h"

// Python values to C++ ones and back. nanobind's own casters cannot say why a value was refused; these throw
// an error that does. A new type of parameter needs a `Parameter`, and a new type of result a `to_python`.
namespace samebits::python {

[[noreturn]] void refuse(nb::handle object, const std::string& expected);

/// What the library's own Array object holds; null for any other object. An assignment replaces that, so copy
/// the handle before the GIL is released.
const Array* as_array(nb::handle object);
/// The same for quantised weights.
const Quantized* as_quantized(nb::handle object);
/// A Python bool, int or float, or a symbol that stands for one.
std::optional<Scalar> as_scalar(nb::handle object);
/// A plain number, or an array of any library.
std::optional<Operand> as_operand(nb::handle object);
inline bool is_sequence(nb::handle object) {
  return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
}

/// The vector that a `*name` parameter collects.
template <class Items>
struct Variadic {
  Items items;
};

/// An operand, in which a NumPy scalar counts as a plain number.
struct Setting {
  Operand value;
};

/// NumPy's `out`, of which only None is taken.
struct NoOutput {};

/// An integer, or a sequence.
template <class Sequence>
using CountOr = std::variant<int, Sequence>;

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
SAMEBITS_PARAMETER(std::string, "str");
SAMEBITS_PARAMETER(Dim, "int");
SAMEBITS_PARAMETER(Scalar, "float");
SAMEBITS_PARAMETER(Shape, "samebits.typing.Integers");
SAMEBITS_PARAMETER(Variadic<Shape>, "samebits.typing.Integers");
SAMEBITS_PARAMETER(Axes, "samebits.typing.Integers");
SAMEBITS_PARAMETER(Variadic<Axes>, "samebits.typing.Integers | None");
SAMEBITS_PARAMETER(NoOutput, "typing.NoReturn");
SAMEBITS_PARAMETER(Array, "samebits.typing.ArrayLike");
SAMEBITS_PARAMETER(Operand, "samebits.typing.Operand");
SAMEBITS_PARAMETER(Setting, "samebits.typing.Operand");
SAMEBITS_PARAMETER(Quantized, "samebits._core.Quantized");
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
  static constexpr auto kName = Parameter<T>::kName;  // "| None" comes from the binding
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

template <class T>
struct Parameter<Variadic<std::vector<T>>> {
  static constexpr auto kName = Parameter<T>::kName;
  static Variadic<std::vector<T>> from(nb::handle object) { return {from_python<std::vector<T>>(object)}; }
};

template <class Sequence>
struct Parameter<CountOr<Sequence>> {
  static constexpr auto kName = nb::detail::const_name("int | ") + Parameter<Sequence>::kName;
  static CountOr<Sequence> from(nb::handle object) {
    if (is_sequence(object)) return from_python<Sequence>(object);
    return from_python<int>(object);
  }
};

/// An argument that is converted inside the call.
template <class T>
struct Argument {
  nb::handle object;
  T operator*() const { return from_python<T>(object); }
  [[nodiscard]] PyObject* ptr() const { return object.ptr(); }
};

/// The type in which nanobind hands over a parameter.
template <class T>
struct Passed {
  using Type = Argument<T>;
};

template <class Items>
struct Passed<Variadic<Items>> {
  using Type = const nb::args&;
};

using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;
using ArrayTuple = nb::typed<nb::tuple, Array, nb::ellipsis>;
/// The class of samebits.typing with the struct's name.
template <class Struct>
using NamedTuple = nb::typed<nb::tuple, Struct>;

/// A Python number, or a symbol if the scalar is symbolic.
nb::object to_python(const Scalar& scalar);
ShapeTuple to_python(const Shape& shape);
ArrayTuple to_python(const std::vector<Array>& arrays);
ArrayTuple to_python(const std::pair<Array, Array>& arrays);
NamedTuple<UniqueCounts> to_python(const UniqueCounts& results);
NamedTuple<UniqueInverse> to_python(const UniqueInverse& results);
NamedTuple<UniqueAll> to_python(const UniqueAll& results);
inline Array to_python(Array array) { return array; }
inline Quantized to_python(Quantized weights) { return weights; }

/// The name in signatures and stubs of a type that `to_python` returns.
template <class T>
std::string result_name() {
  if constexpr (std::same_as<T, ShapeTuple>) {
    return "tuple[int, ...]";
  } else if constexpr (std::same_as<T, ArrayTuple>) {
    return "tuple[" + result_name<Array>() + ", ...]";
  } else if constexpr (std::same_as<T, NamedTuple<UniqueCounts>>) {
    return "samebits.typing.UniqueCounts";
  } else if constexpr (std::same_as<T, NamedTuple<UniqueInverse>>) {
    return "samebits.typing.UniqueInverse";
  } else if constexpr (std::same_as<T, NamedTuple<UniqueAll>>) {
    return "samebits.typing.UniqueAll";
  } else {
    return nb::type_name(nb::type<T>()).c_str();
  }
}

/// For messages: a function's name, and its `def` line with `{1}` for the first parameter's type.
struct Declaration {
  const char* name;
  const char* pattern;

  /// Throws the current exception again, as one about this parameter.
  [[noreturn]] void blame(int parameter) const;

  template <class T>
  T convert(nb::handle argument, int parameter) const {
    try {
      return from_python<T>(argument);
    } catch (const std::exception&) {
      blame(parameter);
    }
  }
};

/// A function of the library as nanobind should call it: arguments converted, then the GIL released.
template <class Result, class... Parameters>
auto adapt(Result (*function)(Parameters...), Declaration declaration) {
  return [function, declaration](typename Passed<std::decay_t<Parameters>>::Type... arguments) {
    const auto values = [&]<int... kBefore>(std::integer_sequence<int, kBefore...>) {
      return std::tuple<std::decay_t<Parameters>...>{
          declaration.convert<std::decay_t<Parameters>>(arguments.ptr(), kBefore + 1)...};
    }(std::make_integer_sequence<int, sizeof...(Parameters)>());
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
