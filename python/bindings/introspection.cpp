// Lets `inspect.signature` and `pickle` treat the module's functions like Python's own. nanobind's function
// types offer neither, and a wrapper would slow each call, so the attributes are added to those types. They
// belong to this module alone, because it is built with a domain of its own (NB_DOMAIN).
#include "convert.h"
#include "module.h"

namespace samebits::python {
namespace {

/// `setattr` refuses an immutable type.
void add_to_type_of(nb::handle instance, const char* name, nb::handle value) {
  PyTypeObject* type = Py_TYPE(instance.ptr());
  nb::borrow<nb::dict>(type->tp_dict)[name] = value;
  PyType_Modified(type);
}

}  // namespace

void add_introspection() {
  const nb::object function = nb::cpp_function([] {});
  const nb::object method = nb::type<Device>().attr("synchronize");
  const nb::object bound_method = method.attr("__get__")(function);

  const nb::module_ support = nb::module_::import_("samebits._introspection");
  const nb::object signature = nb::handle(&PyProperty_Type)(support.attr("signature"));
  for (const nb::object& callable : {function, method, bound_method})
    add_to_type_of(callable, "__signature__", signature);
  add_to_type_of(function, "__reduce__", support.attr("pickle_by_name"));
}

}  // namespace samebits::python
