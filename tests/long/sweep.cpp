#include "sweep.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <future>
#include <limits>
#include <numbers>
#include <stdexcept>
#include <string>
#include <vector>

#include "estimator.h"
#include "math/samples.h"

namespace samebits::math::testing {
namespace {

constexpr uint32_t kRunLength = 1 << 16;
constexpr uint32_t kRunCount = 1 << 16;
constexpr size_t kBlockLength = 1 << 12;
constexpr int64_t kSampleBatch = 1 << 12;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Each thread makes one worker, and hands it job numbers below `jobs` until none is left.
template <class MakeWorker>
WorstCase worst_of_jobs(int64_t jobs, int threads, MakeWorker make_worker) {
  std::atomic<int64_t> next_job = 0;
  std::vector<std::future<WorstCase>> futures(threads);
  for (auto& future : futures) {
    future = std::async(std::launch::async, [&] {
      auto worker = make_worker();
      WorstCase worst;
      for (int64_t job = next_job++; job < jobs; job = next_job++) worst = worse(worst, worker(job));
      return worst;
    });
  }
  WorstCase worst;
  for (auto& future : futures) worst = worse(worst, future.get());
  return worst;
}

// ulp_error with `estimate` as the true value. It has no branches, so that its loop vectorises.
inline float estimated_error(float result, double estimate) {
  constexpr uint64_t kExponentMask = uint64_t{0x7FF} << 52;
  const uint64_t binade = std::bit_cast<uint64_t>(std::max(std::abs(estimate), 0x1p-126)) & kExponentMask;
  const auto per_ulp =
      std::bit_cast<double>(std::bit_cast<uint64_t>(0x1p23) + std::bit_cast<uint64_t>(1.0) - binade);
  const auto error = static_cast<float>(std::abs(result - estimate) * per_ulp);

  const auto nearest = static_cast<float>(estimate);
  const bool signs_agree = (std::bit_cast<int32_t>(result) ^ std::bit_cast<int32_t>(nearest)) >= 0;
  const bool is_measurable = signs_agree & (std::abs(nearest) < kInfinity) & (std::abs(result) < kInfinity);
  const bool is_same = (result == nearest) & signs_agree;
  const bool are_nan = std::isnan(result) & std::isnan(nearest);
  return is_measurable ? error : (is_same | are_nan ? 0 : kInfinity);
}

class RunChecker {
 public:
  RunChecker(const Function& function, const Evaluator<float>& evaluate)
      : function_(function), evaluate_(evaluate), estimator_(function.name) {}

  // Picks the worst input of the run by estimate, and has MPFR measure that one.
  WorstCase check(uint32_t run) {
    for (uint32_t i = 0; i < kRunLength; ++i) inputs_[i] = std::bit_cast<float>(run * kRunLength + i);
    evaluate_(inputs_, inputs_, results_);

    size_t worst = 0;
    float worst_estimate = 0;
    for (size_t start = 0; start < kRunLength; start += kBlockLength) {
      const float estimate = estimate_block(start);
      if (estimate <= worst_estimate) continue;
      worst_estimate = estimate;
      worst = start + (std::ranges::find(errors_, estimate) - errors_.begin());
    }

    const double error = ulp_error(function_, inputs_[worst], 0.0F, results_[worst]);
    if (error < function_.bound && std::abs(error - worst_estimate) > 0.001) {
      throw std::logic_error("the estimate of " + std::string(function_.name) +
                             " disagrees with MPFR in run " + std::to_string(run));
    }
    return {error, inputs_[worst], 0};
  }

 private:
  // Fills errors_, and returns the largest.
  float estimate_block(size_t start) {
    estimator_.estimate(std::span(inputs_).subspan(start, kBlockLength), estimates_);
    int32_t largest = 0;  // compared as bits, since a float maximum does not vectorise
    for (size_t i = 0; i < kBlockLength; ++i) {
      errors_[i] = estimated_error(results_[start + i], estimates_[i]);
      largest = std::max(largest, std::bit_cast<int32_t>(errors_[i]));
    }
    return std::bit_cast<float>(largest);
  }

  const Function& function_;
  const Evaluator<float>& evaluate_;
  Estimator estimator_;
  std::vector<float> inputs_ = std::vector<float>(kRunLength);
  std::vector<float> results_ = std::vector<float>(kRunLength);
  std::vector<double> estimates_ = std::vector<double>(kBlockLength);
  std::vector<float> errors_ = std::vector<float>(kBlockLength);
};

// Has MPFR measure all of `batch(job)`, for each job.
template <class T, class Batch>
WorstCase worst_of_batches(const Function& function, const Evaluator<T>& evaluate, int64_t jobs, int threads,
                           Batch batch) {
  const auto check = [&](int64_t job) {
    const auto [x, y] = batch(job);
    std::vector<T> results(x.size());
    if (!x.empty()) evaluate(x, y, results);
    WorstCase worst;
    for (size_t i = 0; i < x.size(); ++i) {
      worst = worse(worst, {ulp_error(function, x[i], y[i], results[i]), x[i], y[i]});
    }
    return worst;
  };
  return worst_of_jobs(jobs, threads, [&] { return check; });
}

int64_t batches_for(int64_t samples) { return (samples + kSampleBatch - 1) / kSampleBatch; }

}  // namespace

WorstCase sweep_floats(const Function& function, const Evaluator<float>& evaluate, int stride, int threads) {
  return worst_of_jobs((kRunCount - 1) / stride + 1, threads, [&] {
    return [stride, checker = RunChecker(function, evaluate)](int64_t job) mutable {
      return checker.check(job * stride);
    };
  });
}

template <class T>
WorstCase sweep_samples(const Function& function, const Evaluator<T>& evaluate, int64_t count, int threads) {
  return worst_of_batches(function, evaluate, 1 + batches_for(count), threads, [&](int64_t job) {
    return job == 0 ? special_operands<T>(function.arity)
                    : sampled_operands<T>(function.arity, kSampleBatch, job);
  });
}

template <class T>
WorstCase sweep_cancelling(const Function& function, const Evaluator<T>& evaluate, int64_t count,
                           int threads) {
  return worst_of_batches(function, evaluate, 1 + batches_for(count), threads, [](int64_t job) {
    return job == 0 ? hard_cancelling_operands<T>() : cancelling_operands<T>(kSampleBatch, job);
  });
}

WorstCase sweep_closest_floats(const Function& function, const Evaluator<float>& evaluate, int stride,
                               int threads) {
  constexpr uint32_t kLastRun = std::bit_cast<uint32_t>(std::numbers::ln2_v<float>) / kRunLength;
  return worst_of_batches(function, evaluate, kLastRun / stride + 1, threads, [stride](int64_t job) {
    Operands<float> operands;
    for (uint32_t i = 0; i < kRunLength; ++i) {
      const float x = -std::bit_cast<float>(static_cast<uint32_t>(job * stride) * kRunLength + i);
      const double y = log_complement(x);
      if (std::abs(y - static_cast<float>(y)) < 0x1p-32) operands.add({x, static_cast<float>(y)});
    }
    return operands;
  });
}

template WorstCase sweep_samples(const Function&, const Evaluator<float>&, int64_t, int);
template WorstCase sweep_samples(const Function&, const Evaluator<double>&, int64_t, int);
template WorstCase sweep_cancelling(const Function&, const Evaluator<float>&, int64_t, int);
template WorstCase sweep_cancelling(const Function&, const Evaluator<double>&, int64_t, int);

}  // namespace samebits::math::testing
