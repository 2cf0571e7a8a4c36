// Seeded inputs that cover the whole range of a float type and crowd where functions are hard.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#include "math/float_bits.h"

namespace samebits::math::testing {

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  const T first_even_only = 2 / Limits::epsilon();
  std::vector<T> values{Limits::quiet_NaN(), std::bit_cast<T>(~detail::Bits<T>{0})};
  for (const T value : {T(0), Limits::denorm_min(), Limits::min() - Limits::denorm_min(), Limits::min(),
                        T(0.5), std::nextafter(T(1), T(0)), T(1), std::nextafter(T(1), T(2)), T(2), T(2.5),
                        T(3), first_even_only - 1, first_even_only, Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

// The y for which exp(x) + exp(y) = 1, so that logaddexp cancels. For x < 0.
inline double log_complement(double x) { return std::log(-std::expm1(x)); }

template <class T>
class Sampler {
 public:
  explicit Sampler(uint64_t seed) : engine_(seed) {}

  T next() {
    const double u = uniform(1);  // drawn here, since the order of two draws in one expression is unspecified
    switch (engine_() % 8) {
      case 0: return std::bit_cast<T>(static_cast<detail::Bits<T>>(engine_()));
      case 1: return T(1.25 * u);
      case 2: return T(u * uniform(10));
      case 3: return T(u * kExponentRange * std::numbers::ln2);
      case 4: return T(std::ldexp(u, int(uniform(Limits::digits + 8))));
      case 5: return T(std::copysign(1 + small(), u));
      case 6: return T(std::round(1 / small()) * std::numbers::pi / 2);
      default: return T((std::round(uniform(Limits::digits)) + 0.5 + u / 10) * std::numbers::ln2);
    }
  }

  std::pair<T, T> next_pair() {
    const T x = next();
    switch (engine_() % 6) {
      case 0: return {x, T(x * uniform(2))};
      case 1: return {x, T(std::round(uniform(40)))};
      case 2: return {std::abs(x), T(uniform(kExponentRange) / std::log2(std::abs(x)))};  // any finite power
      case 3: return {-std::abs(x), T(log_complement(-std::abs(x)) + small())};           // logaddexp cancels
      default: return {x, next()};
    }
  }

  // On the curve where logaddexp cancels, or at any distance from it, with an x of any magnitude.
  std::pair<T, T> next_cancelling_pair() {
    constexpr int kBinades[] = {1, 4, Limits::digits, Limits::digits - Limits::min_exponent};
    const int binades = kBinades[engine_() % 4];
    const int exponent = int(engine_() % binades);
    const T x = -T(std::ldexp(std::numbers::ln2 * (0.75 + uniform(0.25)), -exponent));
    return {x, T(log_complement(x) + small())};
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr int kExponentRange = Limits::max_exponent + Limits::digits;

  // In [-limit, limit]. The standard distributions differ between libraries; the engine does not.
  double uniform(double limit) { return double(static_cast<int64_t>(engine_())) * 0x1p-63 * limit; }

  // Of any magnitude from 1 down to epsilon.
  double small() {
    const int exponent = int(engine_() % Limits::digits);
    return std::ldexp(uniform(1), -exponent);
  }

  std::mt19937_64 engine_;
};

// For a unary function, y is all zeros.
template <class T>
struct Operands {
  std::vector<T> x;
  std::vector<T> y;

  void add(std::pair<T, T> operands) {
    x.push_back(operands.first);
    y.push_back(operands.second);
  }
};

template <class T>
Operands<T> special_operands(int arity) {
  Operands<T> operands;
  for (const T x : special_values<T>()) {
    for (const T y : arity == 1 ? std::vector<T>{0} : special_values<T>()) operands.add({x, y});
  }
  return operands;
}

template <class T>
Operands<T> sampled_operands(int arity, int64_t count, uint64_t seed) {
  Sampler<T> sampler(seed);
  Operands<T> operands;
  for (int64_t i = 0; i < count; ++i)
    operands.add(arity == 1 ? std::pair{sampler.next(), T(0)} : sampler.next_pair());
  return operands;
}

// Pairs at which logaddexp cancels deeply, each with the bits that it loses.
template <class T>
Operands<T> hard_cancelling_operands() {
  Operands<T> operands;
  if constexpr (std::is_same_v<T, float>) {
    // The worst of all pairs.
    operands.add({-0x1.44e756p-1F, -0x1.82beccp-1F});   // 56
    operands.add({-0x1.039ccap-8F, -0x1.621f0cp+2F});   // 51
    operands.add({-0x1.108a5ap-66F, -0x1.6d7b18p+5F});  // 51
    operands.add({-0x1.b7f60ap-19F, -0x1.941af2p+3F});  // 50
    operands.add({-0x1.95a7bp-27F, -0x1.24130ap+4F});   // 49
    // The worst with a tiny operand.
    operands.add({-0x1.9f4412p-88F, -0x1.e41b0ep+5F});  // 45
  } else {
    // The worst of short searches.
    operands.add({-0x1.62e40a0ace497p-1, -0x1.62e455d47bc27p-1});    // 89
    operands.add({-0x1.62e3da7ca94bdp-1, -0x1.62e48562ac34ep-1});    // 87
    operands.add({-0x1.802c8f7d7ccbfp-3, -0x1.c40ebed3941fcp+0});    // 69
    operands.add({-0x1.43c3107f1afc8p-49, -0x1.0dd5c58d1862p+5});    // 68
    operands.add({-0x1.d66a1e8d94782p-977, -0x1.524c557a448aep+9});  // 68
  }
  operands.add({-std::numbers::ln2_v<T>, -std::numbers::ln2_v<T>});
  return operands;
}

template <class T>
Operands<T> cancelling_operands(int64_t count, uint64_t seed) {
  Sampler<T> sampler(seed);
  Operands<T> operands;
  for (int64_t i = 0; i < count; ++i) operands.add(sampler.next_cancelling_pair());
  return operands;
}

}  // namespace samebits::math::testing
