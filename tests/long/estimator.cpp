#include "estimator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "math/oracle.h"

namespace samebits::math::testing {
namespace {

const std::map<std::string_view, double (*)(double)> kDoubleFunctions = {
    {"exp", std::exp},
    {"expm1", std::expm1},
    {"log", std::log},
    {"log1p", std::log1p},
    {"log2", std::log2},
    {"log10", std::log10},
    {"sin", std::sin},
    {"cos", std::cos},
    {"tan", std::tan},
    {"asin", std::asin},
    {"acos", std::acos},
    {"atan", std::atan},
    {"sinh", std::sinh},
    {"cosh", std::cosh},
    {"tanh", std::tanh},
    {"asinh", std::asinh},
    {"acosh", std::acosh},
    {"atanh", std::atanh},
    {"erf", std::erf},
    {"erfinv", erfinv_by_bisection},
    {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
    {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
};

constexpr double kFloatOverflow = 0x1.FFFFFFp127;
constexpr double kNegligible = 0x1p-170;
constexpr double kTolerance = 0x1p-37;
constexpr size_t kShortestInterpolation = 32;

}  // namespace

Estimator::Estimator(std::string_view function) : name_(function), function_(kDoubleFunctions.at(function)) {}

void Estimator::estimate(std::span<const float> inputs, std::span<double> values) {
  const bool is_periodic = name_ == "sin" || name_ == "cos" || name_ == "tan";
  if (is_periodic && std::abs(inputs[0]) >= 1 && std::isfinite(inputs[0])) {
    rotate(inputs, values);
  } else if (inputs.size() < kShortestInterpolation) {
    std::ranges::transform(inputs, values.begin(), [&](float x) { return at(x); });
  } else if (!interpolate(inputs, values)) {
    const size_t half = inputs.size() / 2;
    estimate(inputs.first(half), values.first(half));
    estimate(inputs.subspan(half), values.subspan(half));
  }
}

double Estimator::at(double x) const {
  const double value = function_(x);
  if (std::abs(value) >= kFloatOverflow) return value * std::numeric_limits<double>::infinity();
  return std::abs(value) < kNegligible ? value * 0 : value;
}

// Fits a cubic through four equally spaced points, and trusts it if it also meets the points between them.
bool Estimator::interpolate(std::span<const float> inputs, std::span<double> values) const {
  const double first = inputs.front();
  const double y0 = at(first);
  const double y3 = at(inputs.back());
  // The functions that come here are monotonic within a binade, and their domains are intervals.
  if (y0 == y3 || (std::isnan(y0) && std::isnan(y3))) {
    std::ranges::fill(values, y0);
    return true;
  }

  const double spacing = (inputs.back() - first) / 3;
  const double y1 = at(first + spacing);
  const double y2 = at(first + 2 * spacing);
  const double slope = y1 - y0;
  const double curve = (y2 - 2 * y1 + y0) / 2;
  const double twist = (y3 - 3 * y2 + 3 * y1 - y0) / 6;
  const auto cubic = [=](double t) { return y0 + t * (slope + (t - 1) * (curve + (t - 2) * twist)); };

  const double tolerance = (y0 < 0) == (y3 < 0) ? kTolerance * std::min(std::abs(y0), std::abs(y3)) : 0;
  for (const double t : {0.5, 1.5, 2.5}) {
    if (!(std::abs(cubic(t) - at(first + t * spacing)) < tolerance)) return false;
  }
  const int count = static_cast<int>(values.size());
  const double step = 3.0 / (count - 1);
  for (int i = 0; i < count; ++i) values[i] = cubic(i * step);
  return true;
}

// Large angles are too far apart to interpolate, but they are equally spaced, so the addition theorem
// applies.
void Estimator::rotate(std::span<const float> inputs, std::span<double> values) {
  const double first = inputs[0];
  const double step = inputs[1] - first;
  if (step != step_ || inputs.size() != sines_.size()) {
    step_ = step;
    sines_.clear();
    cosines_.clear();
    for (const float x : inputs) {
      sines_.push_back(std::sin(x - first));
      cosines_.push_back(std::cos(x - first));
    }
  }

  const double first_sine = std::sin(first);
  const double first_cosine = std::cos(first);
  const bool is_sine = name_ == "sin";
  const bool is_cosine = name_ == "cos";
  for (size_t i = 0; i < values.size(); ++i) {
    const double sine = first_sine * cosines_[i] + first_cosine * sines_[i];
    const double cosine = first_cosine * cosines_[i] - first_sine * sines_[i];
    values[i] = is_sine ? sine : (is_cosine ? cosine : sine / cosine);
  }
  // Near a zero or a pole the theorem cancels.
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) < 0x1p-14 || std::abs(values[i]) > 0x1p14) values[i] = at(inputs[i]);
  }
}

}  // namespace samebits::math::testing
