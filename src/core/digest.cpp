#include "core/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace samebits {

std::string digest_of(std::span<const std::byte> bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  std::string text;
  for (const unsigned byte : hash.digest)
    text += {"0123456789abcdef"[byte >> 4U], "0123456789abcdef"[byte & 15U]};
  return text;
}

}  // namespace samebits
