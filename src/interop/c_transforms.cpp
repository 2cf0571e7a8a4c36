// The transforms of the C API. C has no closures, so each one also makes the call.

#include "interop/arguments.h"
#include "interop/boundary.h"
#include "samebits/function.h"
#include "samebits/transforms.h"

using namespace samebits;
using namespace samebits::interop;

namespace {

Arrays arrays_in(const Value* list) { return to_arrays(given(list, "a list of arrays")); }

Value pair_of(const std::pair<Arrays, Arrays>& both) {
  return {Value::List{to_list(both.first), to_list(both.second)}};
}

ArrayFunction function_of(samebits_body body, void* context) {
  given(body, "the body");
  return [=](const Arrays& arrays) {
    return to_arrays(run_body(body, context, get<Value::List>(to_list(arrays))));
  };
}

DerivativeRules::Rule rule_of(samebits_body body, void* context) {
  if (body == nullptr) return {};
  return [=](const Arrays& primals, const Arrays& results, const Arrays& changes) {
    return to_arrays(
        run_body(body, context, Value::List{to_list(primals), to_list(results), to_list(changes)}));
  };
}

/// A list, or one item alone.
template <class Item>
std::vector<Item> one_or_more(const Value* value) {
  if (holds<Value::List>(given(value, "a value"))) return from_value(*value, As<std::vector<Item>>());
  return std::vector<Item>(1, from_value(*value, As<Item>()));
}

std::optional<Dim> size_in(const Value* value) {
  return value != nullptr ? from_value(*value, As<std::optional<Dim>>()) : std::nullopt;
}

}  // namespace

samebits_status samebits_value_and_grad(samebits_body body, void* context, const Value* arguments,
                                        const Value* positions, Value** result) {
  return give_value(result, [&] {
    return pair_of(
        value_and_grad(function_of(body, context), one_or_more<int>(positions))(arrays_in(arguments)));
  });
}

samebits_status samebits_vjp(samebits_body body, void* context, const Value* primals, const Value* cotangents,
                             Value** result) {
  return give_value(result, [&] {
    const auto [results, pullback] = vjp(function_of(body, context), arrays_in(primals));
    return pair_of({results, pullback(arrays_in(cotangents))});
  });
}

samebits_status samebits_jvp(samebits_body body, void* context, const Value* primals, const Value* tangents,
                             Value** result) {
  return give_value(result, [&] {
    return pair_of(jvp(function_of(body, context), arrays_in(primals), arrays_in(tangents)));
  });
}

samebits_status samebits_custom_derivative(samebits_body body, samebits_body jvp, samebits_body vjp,
                                           void* context, const Value* arguments, Value** result) {
  return give_value(result, [&] {
    const DerivativeRules rules{.jvp = rule_of(jvp, context), .vjp = rule_of(vjp, context)};
    return to_list(custom_derivative(function_of(body, context), rules)(arrays_in(arguments)));
  });
}

samebits_status samebits_vmap(samebits_body body, void* context, const Value* arguments, const Value* in_axes,
                              const Value* out_axes, const Value* size, Value** result) {
  return give_value(result, [&] {
    const BatchAxes axes{one_or_more<std::optional<int>>(in_axes), one_or_more<std::optional<int>>(out_axes),
                         size_in(size)};
    return to_list(vmap(function_of(body, context), axes)(arrays_in(arguments)));
  });
}

samebits_status samebits_scan(samebits_body body, void* context, const Value* initial, const Value* sequences,
                              const Value* length, bool reverse, Value** result) {
  return give_value(result, [&] {
    const auto step = [flat = function_of(body, context)](Arrays carries, const Arrays& slices) {
      const auto count = std::ssize(carries);
      carries.insert(carries.end(), slices.begin(), slices.end());
      const Arrays all = flat(carries);
      const auto outputs = all.begin() + std::min(count, std::ssize(all));
      return std::pair(Arrays(all.begin(), outputs), Arrays(outputs, all.end()));
    };
    return pair_of(scan(step, arrays_in(initial), arrays_in(sequences), {size_in(length), reverse}));
  });
}

samebits_status samebits_while_loop(samebits_body condition, samebits_body body, void* context,
                                    const Value* initial, Value** result) {
  return give_value(result, [&] {
    const auto goes_on = [flat = function_of(condition, context)](const Arrays& values) {
      const Arrays answer = flat(values);
      if (answer.size() != 1)
        fail<TypeError>("while_loop: the condition gives ", answer.size(), " arrays, not 1");
      return answer.front();
    };
    return to_list(while_loop(goes_on, function_of(body, context), arrays_in(initial)));
  });
}

void samebits_set_compile_enabled(bool is_enabled) { set_compile_enabled(is_enabled); }
