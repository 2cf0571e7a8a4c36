#include "device/driver/context.h"

#include <array>

#include "core/fail.h"

namespace samebits::device::driver {

Context::Context(const Api& api, std::string_view family, int ordinal)
    : api_(api), name_(cat(family, ':', ordinal)) {
  const Status status = api_.init(0);
  check(status, status == kNotInitialized ? "start the driver (was this process forked after using the GPU?)"
                                          : "start the driver");
  int count = 0;
  check(api_.device_count(&count), "count the GPUs");
  if (ordinal < 0 || ordinal >= count) {
    fail<DeviceError>("there is no ", name_, ": the driver sees ", count, count == 1 ? " GPU" : " GPUs");
  }
  check(api_.device(&device_, ordinal), "open the GPU");
  check(api_.retain_primary_context(&handle_, device_), "create a context");
}

int Context::attribute(int which) const {
  int value = 0;
  check(api_.device_attribute(&value, which, device_), "read the GPU's limits");
  return value;
}

int Context::driver_version() const {
  int version = 0;
  check(api_.driver_version(&version), "read the driver's version");
  return version;
}

std::string Context::hardware() const {
  std::array<char, 256> text{};
  check(api_.device_name(text.data(), text.size() - 1, device_), "read the GPU's name");
  return text.data();
}

void Context::throw_error(Status status, const char* action) const {
  const std::string message =
      cat(name_, " could not ", action, ": ", api_.error_text(status), " (error ", status, ')');
  if (status == kOutOfMemory) throw OutOfMemoryError(message);
  throw DeviceError(message);
}

Context::Current::Current(const Context& context) : context_(context) {
  context.refuse_if_forked();
  context.check(context->current_context(&previous_), "read the thread's context");
  if (previous_ != context.handle_) context.check(context->set_context(context.handle_), "enter its context");
}

Context::Current::~Current() {
  if (previous_ != context_.handle_) context_->set_context(previous_);
}

}  // namespace samebits::device::driver
