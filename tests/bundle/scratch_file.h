#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "core/text.h"

namespace samebits::test {

struct ScratchFile {
  ~ScratchFile() { unlink(path.c_str()); }
  std::filesystem::path path = cat(testing::TempDir(), "samebits-", getpid(), ".samebits");
};

}  // namespace samebits::test
