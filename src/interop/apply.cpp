// Every public operation by name, with its arguments as dynamic values.
#include <functional>
#include <map>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "interop/elementwise_table.h"
#include "interop/value.h"
#include "samebits/ops.h"
#include "samebits/random.h"
#include "samebits/sampling.h"
#include "samebits/sorting.h"

namespace samebits::interop {
namespace {

template <class T>
using As = std::type_identity<T>;

Array read(const Value& value, As<Array>) { return get<Array>(value); }
Operand read(const Value& value, As<Operand>) { return to_operand(value); }
Scalar read(const Value& value, As<Scalar>) { return get<Scalar>(value); }
Dim read(const Value& value, As<Dim>) { return get<Scalar>(value).to_dim(); }
bool read(const Value& value, As<bool>) { return !(get<Scalar>(value) == Scalar(0)); }
DType read(const Value& value, As<DType>) { return dtype_named(get<std::string>(value)); }
Device read(const Value& value, As<Device>) { return get<std::string>(value); }

int read(const Value& value, As<int>) {
  const std::int64_t integer = read(value, As<Dim>()).value();
  if (!std::in_range<int>(integer)) fail<ValueError>(integer, " is out of range for an axis or a count");
  return static_cast<int>(integer);
}

Padding read(const Value& value, As<Padding>);
Index read(const Value& value, As<Index>);

template <class T>
std::optional<T> read(const Value& value, As<std::optional<T>>) {
  if (holds<std::monostate>(value)) return std::nullopt;
  return read(value, As<T>());
}

template <class T>
std::vector<T> read(const Value& value, As<std::vector<T>>) {
  std::vector<T> items;
  for (const Value& item : get<Value::List>(value)) items.push_back(read(item, As<T>()));
  return items;
}

Axes read(const Value& value, As<Axes>) {
  if (holds<std::monostate>(value)) return {};
  return holds<Scalar>(value) ? Axes(read(value, As<int>())) : Axes(read(value, As<std::vector<int>>()));
}

Padding read(const Value& value, As<Padding>) {
  const Shape sides = read(value, As<Shape>());
  if (sides.size() != 2) fail<ValueError>("a padding is a list of two widths, before and after");
  return {sides[0], sides[1]};
}

Index read(const Value& value, As<Index>) {
  if (holds<std::monostate>(value)) return newaxis;
  if (holds<Array>(value)) return get<Array>(value);
  if (holds<Scalar>(value)) return read(value, As<Dim>());
  if (holds<std::string>(value) && get<std::string>(value) == "...") return ellipsis;
  const auto bounds = read(value, As<std::vector<std::optional<Dim>>>());
  if (bounds.size() != 3) fail<ValueError>("a slice is a list of three: start, stop and step");
  return Slice{bounds[0], bounds[1], bounds[2].value_or(1).value()};
}

template <class T>
Value write(const T& result) {
  return {result};
}

template <class T>
Value write(const std::vector<T>& results) {
  return to_list(results);
}

Value write(const std::pair<Array, Array>& results) {
  return to_list(std::vector{results.first, results.second});
}

using Arguments = std::span<const Value* const>;
/// A call for each number of arguments that the operation takes.
using Operation = std::map<std::size_t, std::function<Value(Arguments)>>;

/// Adds the call with the first of `Parameters`, if `function` has defaults for the rest.
template <class Parameters, class Function, std::size_t... kIndex>
void add_call(Operation& operation, Function function, std::index_sequence<kIndex...>) {
  if constexpr (std::invocable<Function, std::tuple_element_t<kIndex, Parameters>...>) {
    operation[sizeof...(kIndex)] = [function]([[maybe_unused]] Arguments arguments) {
      return write(function(read(*arguments[kIndex], As<std::tuple_element_t<kIndex, Parameters>>())...));
    };
  }
}

/// A pointer knows a function's parameters but not its defaults, which `by_name` supplies. A parameter that
/// is added with a default thus breaks no caller.
template <class Result, class... Parameters, class Function>
Operation adapt(Result (*)(Parameters...), Function by_name) {
  Operation operation;
  [&]<std::size_t... kLast>(std::index_sequence<kLast...>) {
    (add_call<std::tuple<std::decay_t<Parameters>...>>(operation, by_name,
                                                       std::make_index_sequence<kLast + 1>()),
     ...);
  }(std::index_sequence_for<Parameters...>());
  return operation;
}

template <class Function>
Operation adapt(Function* function) {
  return adapt(function, function);
}

#define SAMEBITS_BY_NAME(function) \
  [](const auto&... arguments) -> decltype(function(arguments...)) { return function(arguments...); }
#define SAMEBITS_ADAPT(function) adapt(function, SAMEBITS_BY_NAME(function))

using Table = std::unordered_map<std::string_view, Operation>;

void add_array_operations(Table& table) {
  for (const auto& [name, function] : kUnaryOperations) table[name] = adapt(function);
  for (const auto& [name, function] : kBinaryOperations) table[name] = adapt(function);
#define SAMEBITS_ROW(function) {#function, SAMEBITS_ADAPT(samebits::function)}
  table.insert({
      SAMEBITS_ROW(astype),
      SAMEBITS_ROW(bitcast),
      SAMEBITS_ROW(clip),
      SAMEBITS_ROW(fma),
      SAMEBITS_ROW(where),
      SAMEBITS_ROW(full),
      SAMEBITS_ROW(zeros),
      SAMEBITS_ROW(ones),
      SAMEBITS_ROW(empty),
      SAMEBITS_ROW(full_like),
      SAMEBITS_ROW(zeros_like),
      SAMEBITS_ROW(ones_like),
      SAMEBITS_ROW(empty_like),
      SAMEBITS_ROW(linspace),
      SAMEBITS_ROW(meshgrid),
      SAMEBITS_ROW(eye),
      SAMEBITS_ROW(tril),
      SAMEBITS_ROW(triu),
      SAMEBITS_ROW(slice),
      SAMEBITS_ROW(slice_update),
      SAMEBITS_ROW(take),
      SAMEBITS_ROW(take_along_axis),
      SAMEBITS_ROW(sum),
      SAMEBITS_ROW(prod),
      SAMEBITS_ROW(cumulative_sum),
      SAMEBITS_ROW(diff),
      SAMEBITS_ROW(min),
      SAMEBITS_ROW(max),
      SAMEBITS_ROW(argmin),
      SAMEBITS_ROW(argmax),
      SAMEBITS_ROW(any),
      SAMEBITS_ROW(all),
      SAMEBITS_ROW(count_nonzero),
      SAMEBITS_ROW(mean),
      SAMEBITS_ROW(var),
      SAMEBITS_ROW(stddev),
      SAMEBITS_ROW(logsumexp),
      SAMEBITS_ROW(softmax),
      SAMEBITS_ROW(log_softmax),
      SAMEBITS_ROW(matmul),
      SAMEBITS_ROW(vecdot),
      SAMEBITS_ROW(reshape),
      SAMEBITS_ROW(expand_dims),
      SAMEBITS_ROW(squeeze),
      SAMEBITS_ROW(permute_dims),
      SAMEBITS_ROW(matrix_transpose),
      SAMEBITS_ROW(moveaxis),
      SAMEBITS_ROW(flip),
      SAMEBITS_ROW(broadcast_to),
      SAMEBITS_ROW(broadcast_shapes),
      SAMEBITS_ROW(broadcast_arrays),
      SAMEBITS_ROW(tile),
      SAMEBITS_ROW(repeat),
      SAMEBITS_ROW(concat),
      SAMEBITS_ROW(stack),
      SAMEBITS_ROW(unstack),
      SAMEBITS_ROW(split),
      SAMEBITS_ROW(split_at),
      SAMEBITS_ROW(pad),
      SAMEBITS_ROW(sort),
      SAMEBITS_ROW(argsort),
      SAMEBITS_ROW(top_k),
      SAMEBITS_ROW(searchsorted),
      SAMEBITS_ROW(isin),
  });
#undef SAMEBITS_ROW
  // Of overloads, the most general.
  using Integers = const std::vector<int>&;
  using Range =
      Array(const Scalar&, const Scalar&, const Scalar&, std::optional<DType>, std::optional<Device>);
  using Roll = Array(const Array&, const Shape&, Integers);
  using Contraction = Array(const Array&, const Array&, Integers, Integers);
  table["arange"] = adapt(static_cast<Range*>(arange), SAMEBITS_BY_NAME(arange));
  table["roll"] = adapt(static_cast<Roll*>(roll));
  table["tensordot"] = adapt(static_cast<Contraction*>(tensordot));
}

Array sample_with(const Array& key, const Array& logits,
                  const Scalar& temperature = SamplingOptions().temperature, const std::optional<Dim>& k = {},
                  const Scalar& top_p = SamplingOptions().top_p,
                  const Scalar& min_p = SamplingOptions().min_p) {
  return sample(key, logits, {temperature, k, top_p, min_p});
}

void add_random_operations(Table& table) {
  table["random_key"] = SAMEBITS_ADAPT(random::key);
  table["random_split"] = SAMEBITS_ADAPT(random::split);
  table["random_fold_in"] = SAMEBITS_ADAPT(random::fold_in);
  table["random_bits"] = SAMEBITS_ADAPT(random::bits);
  table["random_uniform"] = SAMEBITS_ADAPT(random::uniform);
  table["random_normal"] = SAMEBITS_ADAPT(random::normal);
  table["random_categorical"] = SAMEBITS_ADAPT(random::categorical);
  table["sample"] = SAMEBITS_ADAPT(sample_with);
}

void add_array_members(Table& table) {
  table["shape"] = adapt(+[](const Array& x) { return x.shape(); });
  table["dtype"] = adapt(+[](const Array& x) { return std::string(name(x.dtype())); });
  table["device"] = adapt(+[](const Array& x) { return x.device().name(); });
  table["to"] = adapt(+[](const Array& x, Device device) { return x.to(device); });
  table["copy"] = adapt(+[](const Array& x) { return x.copy(); });
  table["item"] = adapt(+[](const Array& x) { return x.item(); });
  table["to_string"] = adapt(+[](const Array& x) { return to_string(x); });
}

template <class Number, class Function>
Operation on_numbers() {
  return adapt(+[](const Number& a, const Number& b) { return Scalar(Function()(a, b)); });
}

void add_number_operations(Table& table) {
  table["number_add"] = on_numbers<Scalar, std::plus<>>();
  table["number_subtract"] = on_numbers<Scalar, std::minus<>>();
  table["number_multiply"] = on_numbers<Scalar, std::multiplies<>>();
  table["number_divide"] = on_numbers<Scalar, std::divides<>>();
  table["number_floor_divide"] = on_numbers<Dim, std::divides<>>();
  table["number_remainder"] = on_numbers<Dim, std::modulus<>>();
  table["number_equal"] = on_numbers<Scalar, std::equal_to<>>();
  table["number_less"] = on_numbers<Scalar, std::less<>>();
  table["number_pow"] = adapt(scalar_pow);
}

const Table& operations() {
  static const Table* const table = [] {
    auto* rows = new Table;
    add_array_operations(*rows);
    add_random_operations(*rows);
    add_array_members(*rows);
    add_number_operations(*rows);
    return rows;
  }();
  return *table;
}

}  // namespace

Operand to_operand(const Value& value) {
  return holds<Scalar>(value) ? Operand(get<Scalar>(value)) : Operand(get<Array>(value));
}

std::vector<Array> to_arrays(const Value& value) {
  return holds<Value::List>(value) ? read(value, As<std::vector<Array>>()) : std::vector{get<Array>(value)};
}

Value apply(std::string_view name, std::span<const Value* const> arguments) {
  const auto found = operations().find(name);
  if (found == operations().end()) fail<ValueError>("there is no operation named \"", name, '"');
  const Operation& operation = found->second;
  const auto call = operation.find(arguments.size());
  if (call == operation.end()) {
    const std::size_t fewest = operation.begin()->first;
    const std::size_t most = operation.rbegin()->first;
    fail<TypeError>(name, " takes ", fewest == most ? cat(most) : cat(fewest, " to ", most),
                    " arguments, but got ", arguments.size());
  }
  return call->second(arguments);
}

}  // namespace samebits::interop
