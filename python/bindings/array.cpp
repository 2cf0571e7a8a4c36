#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <functional>

#include "convert.h"
#include "foreign.h"
#include "messages.h"
#include "module.h"
#include "samebits/detail/binding.h"
#include "samebits/dlpack.h"
#include "samebits/host.h"
#include "samebits/ops.h"
#include "symbol.h"

namespace samebits::python {
namespace {

using namespace nb::literals;
using Class = nb::class_<Array>;

constexpr const char* kAboutArray = R"(An n-dimensional array. `asarray` makes one.

Each operator is the function of the same meaning, such as `add` for `+` and
`matmul` for `@`. Indexing is NumPy's, and `at` gives updated arrays.
`x[index] = value` gives this object new elements, and changes no other array.
Inside `compile` an array is a traced value, which has a dtype, a shape and a
device but no elements.

Example:
    >>> x = sb.asarray([[1, 2], [3, 4]])
    >>> (2 * x + 1)[:, ::-1].tolist()
    [[5, 3], [9, 7]])";

/// A method that runs without the GIL. Another thread may then assign to the object, so `work` gets a handle
/// of its own.
template <class Work>
auto on_own_handle(Work work) {
  return [work](const Array& self) { return without_gil([&, x = self] { return std::invoke(work, x); }); };
}

Array matmul_operands(const Operand& a, const Operand& b) { return matmul(a.array(), b.array()); }

struct Operator {
  const char* method;
  const char* reflected;
  Array (*function)(const Operand&, const Operand&);
};

constexpr Operator kOperators[] = {
    {"__add__", "__radd__", add},
    {"__sub__", "__rsub__", subtract},
    {"__mul__", "__rmul__", multiply},
    {"__truediv__", "__rtruediv__", divide},
    {"__floordiv__", "__rfloordiv__", floor_divide},
    {"__mod__", "__rmod__", remainder},
    {"__pow__", "__rpow__", pow},
    {"__matmul__", "__rmatmul__", matmul_operands},
    {"__and__", "__rand__", bitwise_and},
    {"__or__", "__ror__", bitwise_or},
    {"__xor__", "__rxor__", bitwise_xor},
    {"__lshift__", "__rlshift__", bitwise_left_shift},
    {"__rshift__", "__rrshift__", bitwise_right_shift},
    {"__eq__", nullptr, equal},
    {"__ne__", nullptr, not_equal},
    {"__lt__", nullptr, less},
    {"__le__", nullptr, less_equal},
    {"__gt__", nullptr, greater},
    {"__ge__", nullptr, greater_equal},
};

void bind_operator(Class& type, const char* method, const Operator& op, bool is_reflected) {
  const auto apply = [&op, is_reflected](const Array& self,
                                         Argument<Operand> other) -> nb::typed<nb::object, Array> {
    const std::optional<Operand> operand = as_operand(other.object);
    // Left to Python, `x == [1, 2]` would quietly be False.
    if (!operand && is_sequence(other.object)) refuse(other.object, "an array (samebits.asarray makes one)");
    if (!operand) return nb::not_implemented();
    return nb::cast(without_gil([&, x = Operand(self)] {
      return is_reflected ? op.function(*operand, x) : op.function(x, *operand);
    }));
  };
  type.def(method, apply, nb::is_operator());
}

void bind_operators(Class& type) {
  for (const Operator& op : kOperators) {
    bind_operator(type, op.method, op, false);
    if (op.reflected != nullptr) bind_operator(type, op.reflected, op, true);
  }
  using Unary = std::pair<const char*, Array (*)(const Operand&)>;
  for (const Unary& unary : {Unary{"__neg__", negative}, Unary{"__pos__", positive}, Unary{"__abs__", abs},
                             Unary{"__invert__", bitwise_invert}}) {
    type.def(unary.first, on_own_handle(unary.second));
  }
  type.attr("__hash__") = nb::none();
  type.attr("__array_priority__") = 100;  // makes NumPy leave `ndarray + Array` to us
}

void warn_if_overwritten(const Array& x) {
  if (detail::is_overwritten(x))
    warn("this array was donated to a call that overwrote it; read the call's result, or donate a copy");
}

Array moved(const Array& x, Argument<Device> device, nb::handle stream) {
  if (!stream.is_none()) throw ValueError("to_device takes no stream; choose one with samebits.stream");
  warn_if_overwritten(x);
  return without_gil([destination = *device, own = x] { return own.to(destination); });
}

void bind_attributes(Class& type) {
  type.def_prop_ro("dtype", &Array::dtype, "The type of the elements.")
      .def_prop_ro("device", &Array::device, "Where the elements live.")
      .def_prop_ro("ndim", &Array::ndim, "The number of axes.")
      .def_prop_ro(
          "shape", [](const Array& self) { return to_python(Shape(self.shape())); },
          "The size of each axis. In a shapeless function the sizes are symbolic.")
      .def_prop_ro(
          "size", [](const Array& self) -> nb::typed<nb::object, int> { return to_python(self.size()); },
          "The number of elements.")
      .def_prop_ro("is_traced", &Array::is_traced,
                   "Whether this stands for a value inside a compiled function.")
      .def_prop_ro("T", on_own_handle([](const Array& x) { return transpose(x); }),
                   "The axes in reverse order.")
      .def_prop_ro("mT", on_own_handle(matrix_transpose), "The last two axes swapped.")
      .def("to_device", moved, nb::arg(), nb::kw_only(), "stream"_a = nb::none(),
           nb::sig(
               "def to_device(self, device: samebits.typing.DeviceLike, /, *, stream: object | None = None)"
               " -> samebits._core.Array"),
           "This array on `device`; a copy unless it is there already.\n\n"
           "`stream` must be None. Choose a stream with `samebits.stream`.")
      .def("copy", on_own_handle(&Array::copy), "The same elements in new, row-major memory.")
      .def("__repr__", on_own_handle([](const Array& x) { return to_string(x); }));
}

nb::object item(const Array& x) {
  warn_if_overwritten(x);
  return concrete(on_own_handle(&Array::item)(x));
}

void bind_numbers(Class& type) {
  type.def("item", item, nb::sig("def item(self) -> typing.Any"), "The one element, as a Python number.")
      .def(
          "tolist", [](nb::handle self) { return self.attr("__array__")().attr("tolist")(); },
          nb::sig("def tolist(self) -> typing.Any"), "The elements, as nested lists of Python numbers.")
      .def("__bool__", on_own_handle(&Array::operator bool))
      .def("__int__", [](const Array& self) { return nb::int_(item(self)); })
      .def("__float__", [](const Array& self) { return nb::float_(item(self)); })
      .def("__index__",
           [](const Array& self) {
             if (self.ndim() != 0) throw TypeError("only a 0-d array can stand for an integer");
             return nb::borrow<nb::int_>(checked(PyNumber_Index(item(self).ptr())));
           })
      .def("__format__", [](nb::pointer_and_handle<Array> self, const nb::str& format) {
        if (nb::len(format) == 0) return nb::str(self.h);
        return nb::borrow<nb::str>(checked(PyObject_Format(item(*self.p).ptr(), format.ptr())));
      });
}

/// Another library is about to ask for the elements.
void check_readable(const Array& x) {
  if (!x.is_traced()) return warn_if_overwritten(x);
  throw TraceError(
      "a traced value (" + std::string(name(x.dtype())) + ", shape " + to_string(x.shape()) +
      ") has no elements for NumPy, another library or a list while a function is being compiled; "
      "use samebits' own functions on it, such as samebits.sin for numpy.sin");
}

using Pair = std::pair<int, int>;

nb::object dlpack(const Array& self, std::optional<std::intptr_t> stream, std::optional<Pair> max_version,
                  nb::handle dl_device, std::optional<bool> copy) {
  check_readable(self);
  const DLPackDevice own = dlpack_device(self.device());
  const DLPackDevice wanted =
      dl_device.is_none() ? own
                          : DLPackDevice{from_python<int>(dl_device[0]), from_python<int>(dl_device[1])};
  const bool moves = wanted != own;
  if (moves && copy == false) throw nb::buffer_error("an array cannot move to another device without a copy");
  Device destination = self.device();
  try {
    const Device shared = without_gil([&] { return to_device(wanted); });
    if (moves) destination = shared;
  } catch (const DeviceError& error) {
    PyErr_SetString(nb::module_::import_("samebits.errors").attr("_SharingError").ptr(), error.what());
    throw nb::python_error();
  }
  const Array source = moves ? without_gil([&] { return self.to(destination); }) : self;
  return export_array(source, stream, max_version && max_version->first >= 1, copy, moves);
}

void copy_to_buffer(const Array& self, nb::handle destination) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(destination.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, PyBuffer_Release);
  without_gil([&, x = self] {
    x.copy_to({static_cast<std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len)});
  });
}

Array from_bytes(const nb::bytes& bytes, DType source, DType dtype, Argument<Shape> shape,
                 Argument<std::optional<Device>> device) {
  const std::span elements(reinterpret_cast<const std::byte*>(bytes.c_str()), bytes.size());
  return without_gil([&, sizes = *shape, where = *device] {
    if (source == dtype) return Array::from_bytes(elements, dtype, sizes, where);
    return Array::from_bytes(cast_elements(elements, source, dtype), dtype, sizes, where);
  });
}

void bind_exchange(nb::module_& module, Class& type) {
  type.def("__dlpack__", dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "A DLPack capsule that shares the elements. The consumer's `stream` is made to wait for them.")
      .def(
          "__dlpack_device__",
          [](const Array& self) {
            const DLPackDevice where = dlpack_device(self.device());
            return Pair(where.type, where.id);
          },
          "DLPack's type and ordinal for the device.")
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            const Array x = from_python<Array>(self);
            check_readable(x);
            // The view's owner is a new object, to which nobody can assign.
            return numpy_support("to_numpy")(nb::cast(x, nb::rv_policy::copy), dtype, copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None)"
                  " -> numpy.ndarray[typing.Any, typing.Any]"),
          "For NumPy: a read-only view of host memory, or a copy of a device's.")
      .def(
          "__array_namespace__",
          [](const Array&, nb::handle version) {
            return nb::module_::import_("samebits._standard").attr("namespace")(version);
          },
          nb::kw_only(), "api_version"_a = nb::none(),
          "The module `samebits`, for code written to the array API standard.")
      .def("__reduce__", [](nb::handle self) { return numpy_support("pickle_recipe")(self); });

  // For samebits._numpy.
  module.def("_copy_to", copy_to_buffer);
  module.def("_layout", on_own_handle([](const Array& x) {
               return std::pair(reinterpret_cast<std::uintptr_t>(x.data()),
                                std::vector<std::int64_t>(x.strides().begin(), x.strides().end()));
             }));
  module.def("_import", [](Argument<Array> x) { return *x; });
  module.def("_is_array_like", is_array_like, nb::arg().none());
  module.def("_from_bytes", from_bytes, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace

void bind_array(nb::module_& module) {
  Class type(module, "Array", kAboutArray, nb::is_final());
  bind_attributes(type);
  bind_operators(type);
  bind_indexing(module, type);
  bind_numbers(type);
  bind_exchange(module, type);
}

}  // namespace samebits::python
