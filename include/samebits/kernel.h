// Hand-written kernels, once for every device. docs/custom-kernels.md is the tutorial.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "samebits/array.h"
#include "samebits/kernel/control.h"
#include "samebits/kernel/math.h"
#include "samebits/kernel/memory.h"
#include "samebits/kernel/threads.h"
#include "samebits/kernel/value.h"

namespace samebits::lang {

struct KernelOptions {
  /// Threads in a group. Every device runs 256. A kernel with warp operations needs whole warps.
  int group_size = 256;
  /// Tests every index, skips an access that is out of bounds, and reports it as an IndexError. Otherwise
  /// such an access is undefined. SAMEBITS_CHECK_KERNELS=1 turns this on for all kernels.
  bool checked = false;
  /// Shown in errors. It never reaches generated source.
  std::string name = "kernel";
};

/// What a kernel's shape rule works out from its arguments. Under `compile`, sizes may be symbolic.
struct Launch {
  /// One for each Out or Zeroed parameter.
  std::vector<Shape> outputs{};
  Dim groups = 1;
  /// Needed only if no argument is an array.
  std::optional<Device> device{};
};

/// A function that every thread of a launch runs. Its parameters are arrays (In<T>), results (Out<T>,
/// Zeroed<T>), arrays that are both (InOut<T>) and numbers (Value<T>). The body runs once, here, to be
/// recorded; a device compiles it on first use. Copies share their caches, and any number of threads may call
/// at once.
class SAMEBITS_API Kernel {
 public:
  /// Throws KernelError if the body is malformed.
  template <class Body>
    requires requires(Body body) { std::function{body}; }
  explicit Kernel(const Body& body, const KernelOptions& options = {})
      : Kernel(deduced(std::function{body}, options)) {}

  /// For a generic lambda, whose parameter types are given here.
  template <class... Parameters>
  static Kernel of(const auto& body, const KernelOptions& options = {}) {
    return Kernel(options, [&] {
      std::tuple<Parameters...> parameters{declare(std::type_identity<Parameters>{})...};
      std::apply(body, parameters);
    });
  }

  /// Runs the kernel now, or adds it to the function being compiled. The arguments are those of the In, InOut
  /// and Value parameters, in order. Returns the Out, Zeroed and InOut arrays, in order.
  [[nodiscard]] std::vector<Array> run(const Launch& launch, std::span<const Operand> arguments) const;

  template <std::convertible_to<Operand>... Arguments>
  std::vector<Array> operator()(const Launch& launch, const Arguments&... arguments) const {
    return run(launch, std::vector<Operand>{Operand(arguments)...});
  }

  /// The fewest groups that hold this many threads.
  [[nodiscard]] Dim groups_for(const Dim& threads) const;

  /// The text for a target, named as in Function::source. It needs no such device.
  [[nodiscard]] std::string source(std::string_view target) const;

 private:
  struct State;

  Kernel(const KernelOptions& options, const std::function<void()>& record);

  template <class Result, class... Parameters>
  static Kernel deduced(const std::function<Result(Parameters...)>& body, const KernelOptions& options) {
    static_assert(std::is_void_v<Result>, "a kernel returns nothing: it writes to its Out parameters");
    return of<std::remove_cvref_t<Parameters>...>(body, options);
  }

  template <class T>
  static Value<T> declare(std::type_identity<Value<T>> /*type*/) {
    return Value<T>(recording::scalar_argument(dtype_of<T>));
  }

  template <class Parameter>
  static Parameter declare(std::type_identity<Parameter> /*type*/) {
    static_assert(std::is_class_v<Parameter> && std::constructible_from<Parameter, recording::AsParameter>,
                  "a kernel's parameter is an In<T>, an Out<T>, a Zeroed<T>, an InOut<T> or a Value<T>");
    return Parameter(recording::AsParameter{});
  }

  std::shared_ptr<const State> state_;
};

}  // namespace samebits::lang
