// Finding the vendors' libraries.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/text.h"
#include "device/cuda/nvidia.h"
#include "device/hip/amd.h"
#include "samebits/error.h"

namespace samebits::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(SharedLibrary, SaysWhatIsMissing) {
  EXPECT_THAT(
      [] { device::SharedLibrary("the thing", {"libsamebits-absent.so"}, "install it"); },
      ThrowsMessage<DeviceError>(testing::MatchesRegex("cannot load the thing .*absent.*; install it")));
}

std::string chosen_nvrtc(std::vector<std::string> versions, const char* architecture) {
  for (std::string& version : versions) version = cat(SAMEBITS_FAKE_NVRTC, version, ".so");
  return device::cuda::choose_nvrtc(versions, architecture).path();
}

TEST(Nvrtc, TheFirstThatSuitsTheGpuIsChosen) {
  EXPECT_THAT(chosen_nvrtc({"13_0", "12_4"}, "sm_70"), HasSubstr("12_4"));
  EXPECT_THAT(chosen_nvrtc({"12_4", "13_0"}, "sm_120"), HasSubstr("13_0"));
  EXPECT_THAT(chosen_nvrtc({"12_0", "12_4"}, "sm_90"), HasSubstr("12_4"));
  EXPECT_THAT(chosen_nvrtc({"12_0", "12_4"}, "sm_80"), HasSubstr("12_0"));
  EXPECT_THAT([] { chosen_nvrtc({"12_0"}, "sm_90"); },
              ThrowsMessage<DeviceError>(HasSubstr("12.0 lacks st.async")));
  EXPECT_THAT([] { chosen_nvrtc({"13_0"}, "sm_70"); },
              ThrowsMessage<DeviceError>(HasSubstr("13.0 does not know sm_70")));
}

TEST(Rocm, IsFoundAmongPythonsPackages) {
  const std::filesystem::path prefix = testing::TempDir() + "samebits-rocm";
  std::vector<std::string> files;
  for (const char* file : {"_rocm_sdk_core/lib/libamdhip64.so.7", "torch/lib/libamdhip64.so"}) {
    const std::filesystem::path path = prefix / "lib/python3.12/site-packages" / file;
    create_directories(path.parent_path());
    std::ofstream(path).put(' ');
    files.push_back(path);
  }
  const char* set_before = std::getenv("CONDA_PREFIX");
  const std::string before = set_before != nullptr ? set_before : "";
  setenv("CONDA_PREFIX", prefix.c_str(), 1);
  EXPECT_THAT(device::hip::rocm_candidates("libamdhip64"), testing::IsSupersetOf(files));
  setenv("CONDA_PREFIX", before.c_str(), 1);
  remove_all(prefix);
}

}  // namespace
}  // namespace samebits::test
