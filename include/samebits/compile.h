#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "samebits/function.h"
#include "samebits/quantized.h"

namespace samebits {

namespace detail {

template <class T>
inline constexpr bool kIsList = std::same_as<T, std::vector<Array>>;
template <class T>
inline constexpr bool kIsListArgument = kIsList<T> || std::same_as<T, std::vector<Quantized>>;

/// A call's arguments as the operands of a Function. Quantised weights take one position, like an array, but
/// only with a placeholder: their parts come after all the arguments.
struct FlatArguments {
  std::vector<Operand> operands{};
  std::vector<Operand> parts{};
  std::string variant{};

  template <class T>
  void add(const T& argument) {
    if constexpr (kIsListArgument<T>) {
      variant += '[';
      for (const auto& item : argument) add(item);
      variant += ']';
    } else if constexpr (std::same_as<T, Quantized>) {
      operands.emplace_back(false);
      append_parts(argument, parts, variant);
    } else {
      operands.emplace_back(argument);
      variant += ',';
    }
  }
};

/// The traced operands that the body has yet to receive.
struct RestOfCall {
  std::span<const Operand> operands;
  std::span<const Operand> parts;
};

/// What the body receives for an argument of type `T`, taken from the front of `rest`.
template <class T>
auto take_argument(const T& original, RestOfCall& rest) {
  const auto next = [&]() -> const Operand& {
    return std::exchange(rest.operands, rest.operands.subspan(1)).front();
  };
  if constexpr (kIsListArgument<T>) {
    T list;
    list.reserve(original.size());
    for (const auto& item : original) list.push_back(take_argument(item, rest));
    return list;
  } else if constexpr (std::same_as<T, Quantized>) {
    next();
    return take_parts(original, rest.parts);
  } else if constexpr (std::same_as<T, Array>) {
    return next().array();
  } else if constexpr (std::same_as<T, bool>) {
    return next().scalar().value() != 0;
  } else if constexpr (std::integral<T> || std::same_as<T, Dim>) {
    return next().scalar().to_dim();
  } else {
    return next().scalar();
  }
}

template <class T>
using Traced = decltype(take_argument(std::declval<const T&>(), std::declval<RestOfCall&>()));

template <class Result>
std::vector<Array> flatten_result(Result result) {
  if constexpr (kIsList<Result>) {
    return result;
  } else if constexpr (std::same_as<Result, Array>) {
    return {std::move(result)};
  } else {
    return std::apply([](const auto&... arrays) { return std::vector<Array>{arrays...}; }, result);
  }
}

template <class Result>
Result nest_result(std::vector<Array> arrays) {
  if constexpr (kIsList<Result>) {
    return arrays;
  } else if constexpr (std::same_as<Result, Array>) {
    return std::move(arrays.front());
  } else {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return Result{std::move(arrays[I])...};
    }(std::make_index_sequence<std::tuple_size_v<Result>>());
  }
}

}  // namespace detail

/// The result of `compile`. It takes arrays, quantised weights, vectors of either, and plain numbers. The
/// body sees an integer as a Dim and a floating-point number as a Scalar, so their values change without a
/// recompile; a bool stays a bool, and each value is traced on its own. The body returns an Array, or a
/// tuple, pair, std::array or vector of them.
template <class F>
class Compiled {
 public:
  Compiled(F body, CompileOptions options) : body_(std::move(body)), function_(nullptr, std::move(options)) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    return into({}, arguments...);
  }

  /// Calls the function, and writes its results into `outputs` in place of allocating them.
  template <class... Arguments>
  auto into(std::span<const Array> outputs, const Arguments&... arguments) const {
    using Result = std::decay_t<std::invoke_result_t<const F&, detail::Traced<Arguments>&...>>;
    const auto run = [&](Function::Call call) {
      call.outputs = outputs;
      return detail::nest_result<Result>(function_(call).arrays);
    };
    return with_call(run, arguments...);
  }

  // See Function for these.

  template <class... Arguments>
  void prepare(const std::vector<Bounds>& bounds, const Arguments&... arguments) const {
    with_call([&](const Function::Call& call) { function_.prepare(call, bounds); }, arguments...);
  }

  template <class... Arguments>
  [[nodiscard]] std::string explain(const Arguments&... arguments) const {
    return with_call([&](const Function::Call& call) { return function_.explain(call); }, arguments...);
  }

  template <class... Arguments>
  [[nodiscard]] int kernel_count(const Arguments&... arguments) const {
    return with_call([&](const Function::Call& call) { return function_.kernel_count(call); }, arguments...);
  }

  template <class... Arguments>
  [[nodiscard]] std::string source(std::string_view target, const Arguments&... arguments) const {
    return with_call([&](const Function::Call& call) { return function_.source(target, call); },
                     arguments...);
  }

  [[nodiscard]] Stats stats() const { return function_.stats(); }

  /// The function underneath. It takes the calls that `with_call` makes.
  [[nodiscard]] const Function& function() const { return function_; }

  /// Gives `use` the flat call that stands for these arguments.
  template <class Use, class... Arguments>
  auto with_call(const Use& use, const Arguments&... arguments) const {
    static_assert(
        std::is_invocable_v<const F&, detail::Traced<Arguments>&...>,
        "a compiled function takes `const Array&` for an array, `Dim` for an integer and `Scalar` for a "
        "floating-point number");
    std::size_t part_count = 0;
    const auto trace = [&](std::span<const Operand> operands) {
      [[maybe_unused]] detail::RestOfCall rest{operands, operands.last(part_count)};
      // Braces take the arguments from left to right.
      std::tuple<detail::Traced<Arguments>...> traced{detail::take_argument(arguments, rest)...};
      return Function::Results{detail::flatten_result(std::apply(body_, traced))};
    };
    const Function::Body body = std::cref(trace);
    if constexpr (((detail::kIsListArgument<Arguments> || std::same_as<Arguments, Quantized>) || ...)) {
      detail::FlatArguments flat;
      (flat.add(arguments), ...);
      part_count = flat.parts.size();
      flat.operands.insert(flat.operands.end(), flat.parts.begin(), flat.parts.end());
      return use(Function::Call{.arguments = flat.operands, .variant = flat.variant, .body = &body});
    } else {
      const std::array<Operand, sizeof...(Arguments)> operands{Operand(arguments)...};
      return use(Function::Call{.arguments = operands, .body = &body});
    }
  }

 private:
  F body_;
  Function function_;
};

/// A function that gives the same bits as `body`, from fused kernels. `body` runs once for each signature of
/// its arguments, on traced values; arrays that it captures are kept, and other captured state is read only
/// then.
template <class F>
Compiled<F> compile(F body, CompileOptions options = {}) {
  return {std::move(body), std::move(options)};
}

}  // namespace samebits
