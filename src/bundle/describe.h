#pragma once

#include <string>

#include "stored/container.h"
#include "stored/records.h"

namespace samebits::bundle {

/// What `samebits inspect` prints, for a verified file.
std::string describe(const stored::Program& program, const stored::Container& container);

}  // namespace samebits::bundle
