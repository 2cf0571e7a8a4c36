#pragma once

#include <memory>
#include <string>

#include "device/backend.h"

namespace samebits::device::cpu {

std::shared_ptr<Executable> load_executable(const std::string& object, const Signature& signature);

}  // namespace samebits::device::cpu
