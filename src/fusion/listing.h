#pragma once

#include <string>

#include "fusion/plan.h"

namespace samebits::fusion {

/// The loops, the terms and the stores, one to a line.
std::string to_string(const Fusion& fusion);

}  // namespace samebits::fusion
