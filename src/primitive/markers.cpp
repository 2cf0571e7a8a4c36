// The primitives that change no value, and only tell a transform how to take a derivative.

#include <utility>

#include "primitive/primitives.h"
#include "trace/trace.h"

namespace samebits::primitive {

Array stop_gradient(const Array& x) {
  if (!trace::is_transforming()) return x;
  return trace::Trace::current()->add_equation({trace::StopGradient{}}, {x}, trace::types_of({x})).front();
}

Arrays with_rules(const ArrayFunction& f, std::shared_ptr<const DerivativeRules> rules, const Arrays& inputs,
                  std::size_t arguments) {
  if (!trace::is_transforming()) return f(inputs);
  std::vector<trace::ArrayType> outputs;
  const auto noting_types = [&](const Arrays& given) {
    Arrays results = f(given);
    outputs = trace::types_of(results);
    return results;
  };
  auto [body, captures] = trace::record(noting_types, trace::types_of(inputs));
  captures.insert(captures.begin(), inputs.begin(), inputs.end());
  return trace::Trace::current()->add_equation({trace::Custom{std::move(body), std::move(rules), arguments}},
                                               captures, outputs);
}

}  // namespace samebits::primitive
