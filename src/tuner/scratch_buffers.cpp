#include "tuner/scratch_buffers.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <string_view>

#include "core/dtypes.h"
#include "core/fail.h"
#include "host/scalar.h"

namespace samebits::tuner {
namespace {

/// A step may read a small part of a huge buffer, and tuning should not double a program's memory.
constexpr std::int64_t kMostScratchBytes = std::int64_t{2} << 30;
/// Contents repeat after this many elements: too many for a gather to stay in the cache, and a prime, so that
/// rows differ.
constexpr std::size_t kPatternLength = 65'521;

/// The length of the shortest axis that the step gathers from.
std::int64_t index_limit_of(const fusion::Step& step, symbolic::Bindings bindings) {
  std::int64_t limit = INT32_MAX;
  if (const auto* fusion = std::get_if<fusion::Fusion>(&step.work)) {
    for (const fusion::TermId check : fusion->checks)
      limit = std::min(limit, fusion->terms[check].extent.evaluate(bindings));
  }
  return std::max<std::int64_t>(limit, 1);
}

/// Floats lie in [0.25, 1), where every function is finite and nothing is subnormal.
std::uint64_t random_element(DType dtype, std::int64_t index_limit, std::mt19937_64& random) {
  if (is_float(dtype)) return host::bits_of(std::uniform_real_distribution(0.25, 1.0)(random), dtype);
  return random() % (std::min(highest_bits(dtype), static_cast<std::uint64_t>(index_limit - 1)) + 1);
}

}  // namespace

ScratchBuffers::ScratchBuffers(const schedule::Task& task, symbolic::Bindings bindings,
                               device::Backend& backend)
    : buffers_(task.buffers),
      bindings_(bindings),
      backend_(backend),
      index_limit_(index_limit_of(task.step, bindings)) {}

std::int64_t ScratchBuffers::bytes_of(fusion::BufferId id) const {
  return buffers_[id].size.evaluate(bindings_) * static_cast<std::int64_t>(item_size(buffers_[id].dtype));
}

device::Storage& ScratchBuffers::operator[](fusion::BufferId id) {
  if (!storages_.contains(id)) {
    if (allocated_bytes_ + bytes_of(id) > kMostScratchBytes)
      fail<OutOfMemoryError>("tuning takes at most ", kMostScratchBytes, " bytes");
    storages_.emplace(id, backend_.allocate(bytes_of(id)));
    allocated_bytes_ += bytes_of(id);
    refill(id);
  }
  return *storages_.at(id);
}

void ScratchBuffers::refill(fusion::BufferId id) {
  const DType dtype = buffers_[id].dtype;
  const std::size_t item = item_size(dtype);
  std::vector<std::byte> contents(bytes_of(id));
  const std::size_t period = std::min(kPatternLength * item, contents.size());
  std::mt19937_64 random(id);
  for (std::size_t offset = 0; offset < period; offset += item) {
    const std::uint64_t bits = random_element(dtype, index_limit_, random);
    std::memcpy(&contents[offset], &bits, item);
  }
  for (std::size_t offset = period; offset < contents.size(); offset += period)
    std::memcpy(&contents[offset], contents.data(), std::min(period, contents.size() - offset));
  backend_.upload(contents, *storages_.at(id));
}

std::size_t ScratchBuffers::hash_of_contents(fusion::BufferId id) {
  std::string contents(bytes_of(id), '\0');
  backend_.download(*storages_.at(id), 0, std::as_writable_bytes(std::span(contents)));
  return std::hash<std::string>()(contents);
}

}  // namespace samebits::tuner
