#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "core/op.h"

/// The ways in which a device may depart from the contract, and the results that each can change.
namespace samebits::probe {

enum class Deviation : std::uint8_t {
  FlushedSubnormals,   ///< arithmetic reads or writes a subnormal as zero
  FlushedComparisons,  ///< so do comparisons, rounding and casts
  UnfusedFma,
  InexactDivide,
  InexactSqrt,
  Contraction,  ///< a*b+c is rounded once; never tolerated, since compiled then differs from eager
};

/// Such as "float32_flushed_subnormals". A narrow float has the deviations of float32.
std::string deviation_name(Deviation deviation, DType dtype);

/// Whether a float instruction of `work` reads or makes a subnormal. If none does, flushing changes nothing.
/// The work's own results are not to be trusted.
bool meets_subnormal(const std::function<void()>& work);

/// The one of `declared` that lets this operation give another result than the contract's; empty if none
/// does.
std::string deviation_behind(std::span<const std::string> declared, Op op, DType operand, DType result,
                             std::span<const std::uint64_t> arguments);

}  // namespace samebits::probe
