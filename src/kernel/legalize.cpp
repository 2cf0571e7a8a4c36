#include "kernel/legalize.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "core/float_mode.h"
#include "core/text.h"
#include "kernel/passes/passes.h"

namespace samebits::kernel {
namespace {

struct Pass {
  std::string_view name;
  Kernel (*run)(Kernel, const Target&);
};

// A pass may emit what a later one lowers, never what an earlier one does.
constexpr std::array kPasses{
    Pass{"matrix operations", lower_matrix_operations},
    Pass{"thread lanes", run_threads_as_lanes},
    Pass{"narrow floats", lower_narrow_floats},
    Pass{"functions", expand_functions},
    Pass{"casts", lower_casts},
    Pass{"exact arithmetic", make_arithmetic_exact},
    Pass{"integer operations", lower_integer_operations},
    Pass{"dots", lower_dots},
    Pass{"float minimum", lower_float_minimum},
    Pass{"floats as bits", lower_floats_to_bits},
    Pass{"warp operations", lower_warp_operations},
    Pass{"thread loops", loop_over_threads},
    Pass{"private arrays", spill_private_arrays},
    Pass{"bools", lower_bools},
    Pass{"dead code", remove_dead_code},
    Pass{"small integers", widen_small_integers},
    Pass{"scalarize", scalarize},
};

void dump(std::string_view stage, const Kernel& kernel) {
  static const bool is_wanted = [] {
    const char* setting = std::getenv("SAMEBITS_DUMP_IR");
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  if (is_wanted) std::fputs(cat("-- ", stage, '\n', kernel).c_str(), stderr);
}

}  // namespace

Kernel legalize(Kernel kernel, const Target& target) {
  const StandardFloatMode mode;  // the passes compute constants
  dump("as built", kernel);
  verify(kernel);
  check_support(kernel, target);
  for (const Pass& pass : kPasses) {
    kernel = pass.run(std::move(kernel), target);
    dump(pass.name, kernel);
  }
  kernel.is_legalized = true;
  verify(kernel);
  check_support(kernel, target);  // emulation may have taken shared memory
  return kernel;
}

}  // namespace samebits::kernel
