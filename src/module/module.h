#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/signature.h"
#include "module/convention.h"
#include "samebits/array.h"
#include "symbolic/guards.h"

namespace samebits {

/// What the compiler hands to the executor: a function compiled for one target, as plain data. It refers to
/// no trace, graph or backend.
struct Module {
  /// From this many launches on, starting the kernels can cost more than running them. So they overlap, and
  /// are replayed as one, on a device that can do either.
  static constexpr std::size_t kManyLaunches = 8;

  /// Where a buffer's memory comes from.
  struct Buffer {
    enum class Source : std::uint8_t {
      Input,   ///< the array arguments, and then `constants`
      Output,  ///< the arrays that the caller supplies for the results
      Table,   ///< `tables`
      Arena,   ///< `arena`
    };
    Source source = Source::Arena;
    int index = 0;
  };

  /// A block of the arena, which holds one result, or temporaries that are never live together. Each slot is
  /// an allocation of its own, from its first launch to its last: WebGPU cannot bind one allocation for
  /// reading and for writing, and a result must not keep the temporaries alive.
  struct Slot {
    /// The bytes of what it holds. It takes the largest.
    symbolic::Exprs sizes{};
    int first_launch = 0;
    /// Past the end for a result.
    int last_launch = 0;
  };

  /// A scalar argument of a kernel, which the host works out for each launch.
  struct Parameter {
    DType dtype = DType::Int32;
    symbolic::Number number;
    /// Index arithmetic wraps, where a user's number that does not fit is an error.
    bool is_index = false;

    friend bool operator==(const Parameter&, const Parameter&) = default;
  };

  /// Runs a body in place of a kernel. The launch's buffers are its inputs, and its results replace the first
  /// of those, each of which has a slot to itself.
  struct Loop {
    /// Among the module's `bodies`.
    int body = 0;
    /// Without one, it runs while the first buffer holds true.
    std::optional<symbolic::Expr> count{};
  };

  struct Launch {
    /// Among the module's `buffers`.
    std::vector<int> buffers{};
    std::vector<Parameter> arguments{};
    symbolic::Expr groups{};
    symbolic::Expr scratch_elements{};
    /// The launch is skipped if there are none.
    symbolic::Expr elements{};
    int work_per_element = 1;
    /// Among the module's `kernels`.
    int kernel = 0;
    std::optional<Loop> loop{};
  };

  struct Result {
    DType dtype = DType::Float32;
    symbolic::Exprs shape{};
    /// A slot holds it densely. In any other buffer, it is that array of the caller's.
    int buffer = 0;
    bool is_placed = true;
  };

  ArgumentConvention arguments{};
  LayoutConvention layouts{};
  // Where one of the first fails, the function must be traced again. The second only ask for other kernels.
  symbolic::Guards trace_guards{};
  symbolic::Guards kernel_guards{};

  /// The arrays that the function captured.
  std::vector<Array> constants{};
  /// Constants that are computed at load, each by a module with no argument and one result.
  std::vector<Module> tables{};
  /// Of its loops. They share its symbols and guards.
  std::vector<Module> bodies{};

  std::vector<Buffer> buffers{};
  std::vector<Slot> arena{};
  /// No two are the same.
  std::vector<Source> kernels{};
  std::vector<Launch> launches{};
  std::vector<Result> results{};
  /// The donated inputs that launches write to, in rising order.
  std::vector<int> overwritten{};
};

/// A listing for people, without the kernels' text.
std::string to_string(const Module& module);

}  // namespace samebits
