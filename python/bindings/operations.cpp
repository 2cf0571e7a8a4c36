#include "operations.h"

#include "module.h"

namespace samebits::python {
namespace {

/// Fills a module such as samebits.random, and gives the names for its `__all__`.
nb::typed<nb::list, std::string> define_submodule(const std::string& name) {
  nb::module_ submodule = nb::module_::import_(name.c_str());
  define_operations(submodule, name.substr(name.rfind('.') + 1));
  nb::list names;
  for (const auto [key, value] : nb::borrow<nb::dict>(submodule.attr("__dict__"))) {
    if (nb::getattr(value, "__module__", nb::none()).equal(submodule.attr("__name__"))) names.append(key);
  }
  names.sort();
  return nb::borrow<nb::typed<nb::list, std::string>>(names);
}

}  // namespace

std::string with_types(const char* pattern, const std::string& result,
                       std::initializer_list<const char*> parameters) {
  nb::list types;
  types.append(result);
  for (const char* parameter : parameters) types.append(parameter);
  return nb::cast<std::string>(nb::str(pattern).attr("format")(*types));
}

void bind_operations(nb::module_& module) {
  define_operations(module, "");
  module.def("_define_submodule", define_submodule);
}

}  // namespace samebits::python
