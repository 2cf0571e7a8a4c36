// A symbol stays symbolic under the operations that the library does exactly as Python does. Under any other,
// it becomes the plain number, and Python itself gives the result or the exception.
#include "symbol.h"

#include <functional>
#include <limits>

#include "convert.h"
#include "foreign.h"
#include "module.h"
#include "tree.h"

namespace samebits::python {
namespace {

/// Gives a null object where Python has to decide.
using Rule = nb::object (*)(const Scalar& a, const Scalar& b);

bool is_integer(const Scalar& x) { return x.kind() != Scalar::Kind::Real; }

// Python divides and compares integers exactly, while doubles round those above 2^53 first.
bool fits_double(const Scalar& x) {
  constexpr std::int64_t kLimit = std::int64_t{1} << std::numeric_limits<double>::digits;
  return !is_integer(x) || (Scalar(-kLimit) <= x && x <= Scalar(kLimit));
}

bool is_zero(const Scalar& x) { return x == Scalar(0); }

/// Guards an integer's range, so that a later call in which it would leave 64 bits gets Python's own.
nb::object if_in_range(const Scalar& result) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 62;
  if (is_integer(result) && !(Scalar(-kLimit) < result && result < Scalar(kLimit))) return {};
  return to_python(result);
}

nb::object true_divide(const Scalar& a, const Scalar& b) {
  if (is_zero(b) || (is_integer(a) && is_integer(b) && !(fits_double(a) && fits_double(b)))) return {};
  return to_python(a / b);
}

template <class Operation>
nb::object integer_divide(const Scalar& a, const Scalar& b) {
  if (!is_integer(a) || !is_integer(b) || is_zero(b)) return {};
  return if_in_range(Operation()(a.to_dim(), b.to_dim()));
}

// A comparison guards its outcome, not the value.
template <class Relation>
nb::object compare(const Scalar& a, const Scalar& b) {
  if (is_integer(a) != is_integer(b) && !(fits_double(a) && fits_double(b))) return {};
  return nb::bool_(Relation()(a, b));
}

template <class Operation>
nb::object arithmetic(const Scalar& a, const Scalar& b) {
  return if_in_range(Operation()(a, b));
}

// Python raises where pow would overflow or divide by zero, and may give an integer or a complex number.
nb::object power(const Scalar& a, const Scalar& b) {
  if ((is_integer(a) && is_integer(b)) || !(Scalar(0) < a)) return {};
  const Scalar result = scalar_pow(a, b);
  return result < Scalar(std::numeric_limits<double>::infinity()) ? to_python(result) : nb::object();
}

struct Operator {
  const char* name;  // in Python's operator module
  const char* method;
  const char* reflected;
  Rule rule;
};

constexpr Operator kOperators[] = {
    {"add", "__add__", "__radd__", arithmetic<std::plus<>>},
    {"sub", "__sub__", "__rsub__", arithmetic<std::minus<>>},
    {"mul", "__mul__", "__rmul__", arithmetic<std::multiplies<>>},
    {"truediv", "__truediv__", "__rtruediv__", true_divide},
    {"floordiv", "__floordiv__", "__rfloordiv__", integer_divide<std::divides<>>},
    {"mod", "__mod__", "__rmod__", integer_divide<std::modulus<>>},
    {"pow", "__pow__", "__rpow__", power},
    {"and_", "__and__", "__rand__", nullptr},
    {"or_", "__or__", "__ror__", nullptr},
    {"xor", "__xor__", "__rxor__", nullptr},
    {"lshift", "__lshift__", "__rlshift__", nullptr},
    {"rshift", "__rshift__", "__rrshift__", nullptr},
    {"eq", "__eq__", nullptr, compare<std::equal_to<>>},
    {"ne", "__ne__", nullptr, compare<std::not_equal_to<>>},
    {"lt", "__lt__", nullptr, compare<std::less<>>},
    {"le", "__le__", nullptr, compare<std::less_equal<>>},
    {"gt", "__gt__", nullptr, compare<std::greater<>>},
    {"ge", "__ge__", nullptr, compare<std::greater_equal<>>},
};

nb::object apply_rule(Rule rule, nb::handle a, nb::handle b) {
  try {
    const std::optional<Scalar> left = as_scalar(a);
    const std::optional<Scalar> right = as_scalar(b);
    return rule != nullptr && left && right ? rule(*left, *right) : nb::object();
  } catch (const ValueError&) {
    return {};  // beyond 64 bits, where Python's integers go on
  }
}

nb::object apply(const Operator& op, nb::handle a, nb::handle b) {
  if (as_array(b) != nullptr) return nb::not_implemented();  // the array takes the symbol as it is
  if (nb::object result = apply_rule(op.rule, a, b); result.is_valid()) return result;
  return nb::module_::import_("operator").attr(op.name)(concrete(a), concrete(b));
}

nb::object concrete_leaves(nb::handle tree) {
  return map_leaves(tree, [](nb::handle leaf) { return concrete(leaf); });
}

void bind_fallbacks(nb::class_<Symbol>& type) {
  struct Fallback {
    const char* method;
    const char* module;
    const char* function;
  };
  static constexpr Fallback kFallbacks[] = {
      {"__int__", "builtins", "int"},       {"__float__", "builtins", "float"},
      {"__index__", "operator", "index"},   {"__hash__", "builtins", "hash"},
      {"__repr__", "builtins", "repr"},     {"__format__", "builtins", "format"},
      {"__round__", "builtins", "round"},   {"__abs__", "builtins", "abs"},
      {"__divmod__", "builtins", "divmod"}, {"__invert__", "operator", "invert"},
      {"__floor__", "math", "floor"},       {"__ceil__", "math", "ceil"},
      {"__trunc__", "math", "trunc"},       {"__array__", "samebits._tracing", "number_as_array"},
  };
  for (const Fallback& fallback : kFallbacks) {
    type.def(fallback.method, [&fallback](const Symbol& self, const nb::args& args,
                                          const nb::kwargs& kwargs) {
      return nb::module_::import_(fallback.module)
          .attr(fallback.function)(concrete(self.scalar), *concrete_leaves(args), **concrete_leaves(kwargs));
    });
  }
  type.def("__rdivmod__", [](const Symbol& self, nb::handle other) {
    return checked(PyNumber_Divmod(other.ptr(), concrete(self.scalar).ptr()));
  });
  // To NumPy too it must be a Python number, which takes the dtype of the array that it meets.
  type.def("__array_ufunc__", [](const Symbol&, nb::handle ufunc, nb::handle method, const nb::args& args,
                                 const nb::kwargs& kwargs) {
    return nb::getattr(ufunc, method)(*concrete_leaves(args), **concrete_leaves(kwargs));
  });
  type.def("__array_function__", [](const Symbol&, nb::handle function, nb::handle /*types*/, nb::handle args,
                                    nb::handle kwargs) {
    // Its own implementation, since one that dispatches would find a symbol in another container for ever.
    return nb::getattr(function, "__wrapped__", function)(*concrete_leaves(args), **concrete_leaves(kwargs));
  });
}

nb::handle python_type(const Symbol& symbol) {
  return reinterpret_cast<PyObject*>(is_integer(symbol.scalar) ? &PyLong_Type : &PyFloat_Type);
}

// With `__class__`, isinstance answers as for the number.
PyObject* get_class(PyObject* self, void* /*closure*/) {
  return python_type(*nb::inst_ptr<Symbol>(self)).inc_ref().ptr();
}

PyGetSetDef properties[] = {{"__class__", get_class, nullptr, nullptr, nullptr}, {}};
const PyType_Slot kSymbolSlots[] = {{Py_tp_getset, properties}, {0, nullptr}};

}  // namespace

const Symbol* as_symbol(nb::handle object) {
  static const nb::handle type = nb::type<Symbol>();
  return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<Symbol>(object) : nullptr;
}

bool is_traced(nb::handle object) {
  const Array* array = as_array(object);
  return array != nullptr ? array->is_traced() : as_symbol(object) != nullptr;
}

nb::object concrete(const Scalar& scalar) {
  if (scalar.kind() == Scalar::Kind::Real) return nb::float_(scalar.value());
  if (scalar.kind() == Scalar::Kind::Bool) return nb::bool_(scalar.value() != 0);
  if (scalar.is_symbolic()) return nb::int_(scalar.to_dim().value());
  return checked(PyLong_FromString(to_string(scalar).c_str(), nullptr, 10));  // exact above int64 too
}

nb::object concrete(nb::handle object) {
  const Symbol* symbol = as_symbol(object);
  return symbol != nullptr ? concrete(symbol->scalar) : nb::borrow(object);
}

void bind_symbol(nb::module_& module) {
  nb::class_<Symbol> type(module, "_Symbol", nb::is_final(), nb::type_slots(kSymbolSlots));
  for (const Operator& op : kOperators) {
    type.def(
        op.method, [&op](nb::handle self, nb::handle b) { return apply(op, self, b); }, nb::arg().none());
    if (op.reflected == nullptr) continue;
    type.def(
        op.reflected, [&op](nb::handle self, nb::handle a) { return apply(op, a, self); }, nb::arg().none());
  }
  type.def("__pow__", [](nb::handle self, nb::handle exponent, nb::handle modulus) {
    return checked(PyNumber_Power(concrete(self).ptr(), concrete(exponent).ptr(), concrete(modulus).ptr()));
  });
  bind_fallbacks(type);
  module.def("_is_traced", is_traced, nb::arg().none());
  type.def("__neg__", [](const Symbol& self) { return to_python(-self.scalar); })
      .def("__pos__", [](nb::object self) { return self; })
      .def("__bool__", [](const Symbol& self) { return !is_zero(self.scalar); })
      .def("__reduce__",
           [](const Symbol& self) {
             return nb::make_tuple(python_type(self), nb::make_tuple(concrete(self.scalar)));
           })
      .def("__getattr__", [](const Symbol& self, nb::handle name) {
        nb::getattr(python_type(self), name);  // so that a failing hasattr guards nothing
        return nb::getattr(concrete(self.scalar), name);
      });
}

}  // namespace samebits::python
