#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dispatch/call_family.h"
#include "dispatch/function_state.h"
#include "module/module.h"

namespace samebits::dispatch {

/// Makes all that a family of calls needs: the traces, then the modules, then the programs. Each step
/// finishes before the next and costlier one starts, and the function keeps nothing for good until the last.
class Preparation {
 public:
  static constexpr std::size_t kMaxTraces = 256;
  static constexpr std::size_t kMaxPrograms = 1024;

  static void run(detail::FunctionState& function, const CallFamily& family);
  /// Stops after the traces.
  static std::vector<std::shared_ptr<Traced>> traces(detail::FunctionState& function,
                                                     const CallFamily& family);
  /// Stops after the modules, and gives their kernels, each once. The function has no program yet.
  static std::vector<Source> sources(detail::FunctionState& function, const CallFamily& family);

 private:
  using Point = std::span<const std::int64_t>;
  using Region = symbolic::Cover::Region;

  /// What the body did for the calls that pass some guards.
  struct Outcome {
    symbolic::Guards guards{};
    /// Null if it refused them.
    std::shared_ptr<Traced> traced{};
    std::size_t hash = 0;
  };

  /// The kernels for some of a trace's calls: a program that the function had, or else a new module.
  struct Kernels {
    std::shared_ptr<Traced> traced{};
    symbolic::Guards guards{};
    /// One of those calls.
    std::vector<std::int64_t> point{};
    std::shared_ptr<const executor::Program> program{};
    std::optional<Module> module{};
  };

  Preparation(detail::FunctionState& function, const CallFamily& family)
      : function_(function), family_(family) {}

  const Outcome& outcome_at(Point point, Region& region);
  Region trace_at(Point point);
  Region compile_at(Point point);
  void trace_all();
  void compile_all();
  void load();
  void keep();

  detail::FunctionState& function_;
  const CallFamily& family_;
  std::vector<Outcome> outcomes_;
  std::exception_ptr first_refusal_;
  std::vector<Kernels> kernels_;
};

}  // namespace samebits::dispatch
