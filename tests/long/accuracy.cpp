// Measures the error of each elementary function on a device, and prints the table of docs/accuracy.md.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "math/oracle.h"
#include "samebits/ops.h"
#include "sweep.h"

namespace samebits::math::testing {
namespace {

const std::map<std::string_view, Array (*)(const Operand&)> kUnary = {
    {"exp", exp},         {"expm1", expm1}, {"log", log},     {"log1p", log1p}, {"log2", log2},
    {"log10", log10},     {"sin", sin},     {"cos", cos},     {"tan", tan},     {"asin", asin},
    {"acos", acos},       {"atan", atan},   {"sinh", sinh},   {"cosh", cosh},   {"tanh", tanh},
    {"asinh", asinh},     {"acosh", acosh}, {"atanh", atanh}, {"erf", erf},     {"erfinv", erfinv},
    {"sigmoid", sigmoid}, {"rsqrt", rsqrt},
};
const std::map<std::string_view, Array (*)(const Operand&, const Operand&)> kBinary = {
    {"pow", pow}, {"atan2", atan2}, {"hypot", hypot}, {"logaddexp", logaddexp}};

struct Options {
  std::vector<std::string> functions;
  std::string device = Device().name();
  int stride = 1;
  int64_t samples = 1'000'000;
  int threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
};

template <class T>
Evaluator<T> on_device(const Function& function, Device device) {
  return [&function, device](std::span<const T> x, std::span<const T> y, std::span<T> results) {
    const auto upload = [&](std::span<const T> values) {
      return Array::from_bytes(std::as_bytes(values), dtype_of<T>, {values.size()}, device);
    };
    const Array result = function.arity == 1 ? kUnary.at(function.name)(upload(x))
                                             : kBinary.at(function.name)(upload(x), upload(y));
    result.copy_to(std::as_writable_bytes(results));
  };
}

template <class T>
WorstCase find_worst(const Function& function, Device device, const Options& options) {
  const Evaluator<T> evaluate = on_device<T>(function, device);
  if constexpr (std::is_same_v<T, float>) {
    if (function.arity == 1) return sweep_floats(function, evaluate, options.stride, options.threads);
  }
  WorstCase worst = sweep_samples(function, evaluate, options.samples, options.threads);
  if (function.name != "logaddexp") return worst;
  if constexpr (std::is_same_v<T, float>) {
    worst = worse(worst, sweep_closest_floats(function, evaluate, options.stride, options.threads));
  }
  return worse(worst, sweep_cancelling(function, evaluate, options.samples, options.threads));
}

// Prints the cells of one type, and says whether the bound holds.
bool report(const Function& function, const WorstCase& worst) {
  std::printf(" %.3f | `%a", worst.error, worst.x);
  if (function.arity == 2) std::printf(", %a", worst.y);
  std::printf("` |");
  return worst.error < function.bound;
}

bool measure(const Function& function, const Options& options) {
  const Device device(options.device);
  std::printf("| `%s` | %g |", std::string(function.name).c_str(), function.bound);
  bool holds = report(function, find_worst<float>(function, device, options));
  if (device.support(DType::Float64).arithmetic == Support::Absent) {
    std::printf(" not on this device | |");
  } else {
    holds &= report(function, find_worst<double>(function, device, options));
  }
  std::printf("\n");
  std::fflush(stdout);
  return holds;
}

int run(int argc, char** argv) {
  std::vector<std::string> names;
  for (const Function& function : approximate_functions()) names.emplace_back(function.name);

  Options options{.functions = names};
  CLI::App app("Measures the largest error of each elementary function against MPFR, in ULP.");
  app.add_option("functions", options.functions, "Which to measure; all by default")
      ->check(CLI::IsMember(names));
  app.option_defaults()->always_capture_default();
  app.add_option("--device", options.device, "Where to evaluate them");
  app.add_option("--stride", options.stride, "Visit only every so many runs of 2^16 floats")
      ->check(CLI::PositiveNumber);
  app.add_option("--samples", options.samples, "For float64 and for binary functions")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--threads", options.threads)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  set_thread_count(1);  // the sweeps bring their own threads
  std::printf("| Function | Bound | float32 | at | float64 | at |\n|---|---|---|---|---|---|\n");
  int failures = 0;
  for (const std::string& name : options.functions) {
    if (measure(function_named(name), options)) continue;
    std::fprintf(stderr, "%s exceeds its bound\n", name.c_str());
    ++failures;
  }
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace samebits::math::testing

int main(int argc, char** argv) {
  try {
    return samebits::math::testing::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
