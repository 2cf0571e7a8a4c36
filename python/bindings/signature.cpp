#include "signature.h"

#include <nanobind/stl/string.h>

namespace samebits::python {

std::string signature_with_slash(nb::handle function, std::size_t count) {
  const auto documentation = nb::cast<std::string>(function.attr("__doc__"));
  std::string signature = documentation.substr(0, documentation.find('\n'));
  std::size_t end = signature.find('(');
  for (int depth = 0; count > 0;) {
    const char next = signature.at(++end);
    if (depth == 0 && (next == ',' || next == ')')) --count;
    if (next == '[' || next == '(') ++depth;
    if (next == ']' || next == ')') --depth;
  }
  return "def " + signature.insert(end, ", /");
}

}  // namespace samebits::python
