#include "samebits/host.h"

#include <bit>
#include <cstring>

#include "core/fail.h"
#include "core/float_mode.h"
#include "host/scalar.h"

namespace samebits {

std::vector<std::byte> cast_elements(std::span<const std::byte> elements, DType from, DType to) {
  static_assert(std::endian::native == std::endian::little);
  const std::size_t from_size = item_size(from);
  const std::size_t to_size = item_size(to);
  if (elements.size() % from_size != 0) {
    fail<ValueError>(elements.size(), " bytes are not a whole number of ", from, " elements");
  }
  const StandardFloatMode float_mode;
  const std::size_t count = elements.size() / from_size;
  std::vector<std::byte> result(count * to_size);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &elements[i * from_size], from_size);
    bits = host::cast(bits, from, to);
    std::memcpy(&result[i * to_size], &bits, to_size);
  }
  return result;
}

}  // namespace samebits
