#pragma once

#include <cstddef>
#include <string>
#include <tuple>

#include "gil.h"

// The array API standard makes leading parameters positional-only. nanobind does that for those without a
// name, but then shows them as `arg0`, and without the `/` if a named one follows.
namespace samebits::python {

/// The parameters before the `/`.
template <class... Arguments>
std::tuple<Arguments...> positional(const Arguments&... arguments) {
  return {arguments...};
}

/// The `def` line of `function`, with a `/` after its first `count` parameters.
std::string signature_with_slash(nb::handle function, std::size_t count);

/// `module.def`, with the annotations of positional-only parameters first.
template <class Function, class... Leading, class... Annotations>
void define(nb::module_& module, const char* name, const Function& function, std::tuple<Leading...> leading,
            const Annotations&... annotations) {
  const auto with_leading = [&](Leading&... arguments) {
    const std::string signature = signature_with_slash(
        nb::cpp_function(function, nb::name(name), arguments..., annotations...), sizeof...(Leading));
    ((arguments.name_ = nullptr), ...);
    module.def(name, function, arguments..., annotations..., nb::sig(signature.c_str()));
  };
  std::apply(with_leading, leading);
}

}  // namespace samebits::python
