#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "samebits/array.h"
#include "samebits/export.h"

namespace samebits {

namespace detail {
class FunctionState;
}

/// The most operations that one traced function may hold.
inline constexpr int kMaxGraphSize = 2'000'000;

struct CompileOptions {
  /// Trace with symbolic sizes, so that one trace serves every size of a rank.
  bool shapeless = false;
  /// Positions of array arguments whose memory a call may overwrite; `slice_update` then works in place.
  /// Passing an overwritten array to a later call or operation is a ValueError.
  std::vector<int> donate{};
  /// Shown in `explain` and in errors. It never reaches generated source or a file name.
  std::string name = "function";
  /// Time other schedules for each kernel, for a few seconds, and keep the fastest in the disk cache. No bit
  /// of a result changes.
  bool tune = false;
};

struct Stats {
  std::int64_t traces = 0;     ///< times the function's body ran
  std::int64_t compiles = 0;   ///< kernels that went through a backend's compiler
  std::int64_t disk_hits = 0;  ///< kernels loaded from the disk cache
  std::int64_t tuned = 0;   ///< kernels with a tuned schedule, whether timed now or found in the disk cache
  std::int64_t trials = 0;  ///< schedules that the tuner timed
};

/// For `prepare`: a number that takes every value from `low` to `high`, both included.
struct Bounds {
  /// The size of an array argument along `axis`, or without one, an integer argument. Arguments are counted
  /// as for `donate`, and a negative axis counts from the end.
  struct Place {
    int argument = 0;
    std::optional<int> axis{};
  };

  std::int64_t low = 0;
  std::int64_t high = 0;
  /// They all have the same value in any one call.
  std::vector<Place> places{};
};

/// A compiled function over a flat list of arguments. `compile` puts a typed face on it; language bindings
/// use it directly. Copies share their caches, and any number of threads may call at once.
class SAMEBITS_API Function {
 public:
  /// What a body returns. `context` is kept with the trace and handed back by each call that it serves: a
  /// binding stores there how to nest the flat outputs again.
  struct Results {
    std::vector<Array> arrays{};
    std::shared_ptr<const void> context{};
  };
  using Body = std::function<Results(std::span<const Operand>)>;

  /// `variant` names whatever else the body depends on, such as a binding's non-numeric arguments. Each
  /// variant is traced on its own.
  struct Call {
    std::span<const Operand> arguments{};
    std::string_view variant{};
    /// If set, it is traced in place of the function's own body.
    const Body* body = nullptr;
    /// If not empty, one array for each result, which the call overwrites in place of allocating.
    std::span<const Array> outputs{};
    /// Donated in this call, besides those in the options.
    std::span<const int> donate{};
  };

  explicit Function(Body body, CompileOptions options = {});

  Results operator()(const Call& call) const;

  /// Traces, compiles and loads all that is needed by the calls that differ from `example` only within
  /// `bounds`, and keeps it for as long as the function lives. Nothing runs, and nothing is donated. An array
  /// with a varying axis stands for row-major ones, and needs a shapeless function. Values for which the body
  /// throws a ValueError or an IndexError are left out, unless that leaves none.
  void prepare(const Call& example, std::span<const Bounds> bounds = {}) const;

  /// The kernels that this call would run, what each fuses, and why each boundary is there.
  [[nodiscard]] std::string explain(const Call& call) const;
  /// The number of kernels that this call would launch.
  [[nodiscard]] int kernel_count(const Call& call) const;
  /// The text of those kernels for "llvm" (or "cpu"), "cuda", "hip", "metal", "wgsl" (or "webgpu"), with an
  /// optional architecture as in "hip:gfx1100". It needs no such device.
  [[nodiscard]] std::string source(std::string_view target, const Call& call) const;

  [[nodiscard]] Stats stats() const;
  [[nodiscard]] const CompileOptions& options() const;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::FunctionState> state_;
};

/// For debugging: while this is off, a compiled function runs its body on each call, with arrays that have
/// elements, and so do `scan` and `while_loop`. SAMEBITS_DISABLE_COMPILE=1 turns it off at the start.
SAMEBITS_API void set_compile_enabled(bool is_enabled);
SAMEBITS_API bool is_compile_enabled();

/// Whether this thread is running the body of a compiled or transformed function.
SAMEBITS_API bool is_tracing();

}  // namespace samebits
