#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

#include "adapters.h"
#include "convert.h"

// The operations' bindings, which tools/operations writes from the public headers as calls of `define`.
namespace samebits::python {

/// Defines in `module` the operations of the namespace `samebits::<submodule>`, or for "" of `samebits`.
void define_operations(nb::module_& module, std::string_view submodule);

/// `pattern` with the result's type for `{0}`, and the parameters' types for `{1}` and up.
std::string with_types(const char* pattern, const std::string& result,
                       std::initializer_list<const char*> parameters);

/// The signature is spelled out because nanobind would show a positional-only parameter as `arg0`.
template <class Scope, class Result, class... Parameters, class... Annotations>
void define(Scope scope, const char* name, Result (*function)(Parameters...), const char* signature_pattern,
            const char* docstring, const Annotations&... annotations) {
  const std::string signature =
      with_types(signature_pattern, result_name<decltype(to_python(std::declval<Result>()))>(),
                 {Parameter<std::decay_t<Parameters>>::kName.text...});
  scope.def(name, adapt(function, {name, signature_pattern}), annotations..., nb::sig(signature.c_str()),
            docstring);
}

}  // namespace samebits::python
