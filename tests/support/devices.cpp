#include "support/devices.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "core/dtypes.h"
#include "core/text.h"
#include "registry/devices.h"
#include "samebits/error.h"
#include "support/host_gpus.h"
#include "support/missing.h"

namespace samebits::test {
namespace {

struct Driver {
  std::string_view name;
  /// Throws DeviceError with the reason if the driver cannot run here.
  Device (*open)();
};

std::vector<Driver> test_drivers() {
  using registry::register_device;
  return {{"metal-on-host", [] { return register_device("metal-on-host", open_metal_on_host()); }},
          {"hip-on-host", [] { return register_device("hip-on-host", open_hip_on_host()); }},
          {"cuda-on-host", [] { return register_device("cuda-on-host", open_cuda_on_host()); }}};
}

const char* device_filter() { return std::getenv("SAMEBITS_TEST_DEVICES"); }

bool is_wanted(std::string_view name) {
  return device_filter() == nullptr ||
         cat(',', device_filter(), ',').find(cat(',', name, ',')) != std::string::npos;
}

void report_skipped(std::string_view name, std::string_view reason) {
  std::puts(cat("[ SKIPPED  ] device ", name, ": ", reason).c_str());
}

std::vector<Device> open_devices() {
  std::vector<Device> opened;
  const auto try_to_open = [&](std::string_view name, auto open) {
    if (!is_wanted(name)) return report_skipped(name, "not in SAMEBITS_TEST_DEVICES");
    try {
      opened.push_back(open());
    } catch (const DeviceError& error) {
      if (!may_lack(name)) {
        std::puts(cat(name, " is missing, and is not in SAMEBITS_TEST_MAY_LACK: ", error.what()).c_str());
        std::exit(1);
      }
      report_skipped(name, error.what());
    }
  };
  for (const char* name : {"reference", "cpu", "cuda", "hip", "metal", "webgpu"}) {
    try_to_open(name, [name] { return Device(name); });
  }
  for (const Driver& driver : test_drivers()) try_to_open(driver.name, driver.open);

  // A run that was asked for a device must not pass without it.
  if (const char* filter = device_filter()) {
    const std::string_view names = filter;
    if (std::ssize(opened) != std::count(names.begin(), names.end(), ',') + 1) {
      std::puts(cat("not every device in SAMEBITS_TEST_DEVICES=", names, " could be opened").c_str());
      std::exit(1);
    }
  }
  return opened;
}

}  // namespace

const std::vector<Device>& devices_under_test() {
  static const auto* const devices = new std::vector<Device>(open_devices());
  return *devices;
}

Device reference_device() { return {"reference"}; }

std::string test_name(const Device& device) {
  std::string name = device.name();
  std::replace_if(name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

bool is_test_driver(const Device& device) {
  const std::vector<Driver> drivers = test_drivers();
  return std::any_of(drivers.begin(), drivers.end(),
                     [&](const Driver& driver) { return driver.name == device.name(); });
}

bool compiles_slowly(const Device& device) { return device.name() != "reference" && device.name() != "cpu"; }

bool has_dtype(const Device& device, DType dtype) { return device.support(dtype).buffer != Support::Absent; }

std::vector<DType> dtypes_of(const Device& device) {
  std::vector<DType> dtypes(kAllDTypes.begin(), kAllDTypes.end());
  std::erase_if(dtypes, [&](DType dtype) { return !has_dtype(device, dtype); });
  return dtypes;
}

}  // namespace samebits::test
