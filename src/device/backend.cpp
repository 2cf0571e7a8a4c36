#include "device/backend.h"

#include <mutex>

#include "core/digest.h"
#include "core/fail.h"
#include "device/host_locks.h"

namespace samebits::device {

std::string Precompiled::key_of(const Source& source) { return digest_of(identity_of(source)); }

void Backend::offer(const std::shared_ptr<const Precompiled>& binaries) {
  const std::scoped_lock lock(host_locks().offers);
  std::erase_if(offers_, [](const auto& each) { return each.expired(); });
  offers_.push_back(binaries);
}

std::shared_ptr<Executable> Backend::load_precompiled(const Source& source) {
  std::unique_lock lock(host_locks().offers);
  const std::vector<std::weak_ptr<const Precompiled>> offers = offers_;
  lock.unlock();
  for (const auto& each : offers) {
    const std::shared_ptr<const Precompiled> binaries = each.lock();
    if (!binaries) continue;
    const auto found = binaries->by_key.find(Precompiled::key_of(source));
    try {
      if (found != binaries->by_key.end()) return load(std::string(found->second), source.signature);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it may be for a newer driver, and is made again
    }
  }
  return nullptr;
}

std::shared_ptr<Executable> Backend::build(const Source& source) {
  const std::shared_ptr<Executable> ready = load_precompiled(source);
  return ready ? ready : load(compile(source), source.signature);
}

// NOLINTBEGIN(performance-unnecessary-value-param): overrides keep the owner
std::shared_ptr<Storage> Backend::adopt(std::byte* /*address*/, std::size_t /*size*/,
                                        std::shared_ptr<void> /*owner*/) {
  fail<DeviceError>(description(), " cannot use the caller's memory; copy the data to it");
}
// NOLINTEND(performance-unnecessary-value-param)

void* Backend::exchange_stream(void* /*stream*/) { fail<DeviceError>(description(), " has no streams"); }

void throw_fault(std::span<const std::int32_t, kFaultSlotCount> record) {
  // The record holds 32 bits of each number, saturated.
  const auto shown = [](std::int32_t n) {
    return cat(n, n == INT32_MAX || n == INT32_MIN ? " (or beyond)" : "");
  };
  fail<IndexError>("index ", shown(record[kFaultIndex]), " is out of range for an axis of size ",
                   shown(record[kFaultExtent]));
}

}  // namespace samebits::device
