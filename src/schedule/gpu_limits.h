#pragma once

/// Thresholds that the GPU's schedules share.
namespace samebits::schedule {

/// A multiprocessor holds a limited number of workgroups, so smaller ones would leave it short of threads.
inline constexpr int kUsualWorkgroup = 128;
/// Leaves each thread 128 registers.
inline constexpr int kLargestWorkgroup = 512;

// Each lane of a vector is a copy of an element's arithmetic to compile. Past these values of `cost_of`,
// schedules take fewer lanes.
inline constexpr int kCostlyOnGpu = 100;
inline constexpr int kVeryCostlyOnGpu = 300;

}  // namespace samebits::schedule
