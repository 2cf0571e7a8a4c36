#include "core/signature.h"

#include "core/text.h"

namespace samebits {

std::string identity_of(const Source& source) {
  const Signature& signature = source.signature;
  std::string key =
      cat(signature.group_size, ' ', signature.cluster_size, ' ', signature.shared_bytes, ' ',
          signature.reports_faults, " (", join(signature.parameters), ") (", join(signature.scratch), ')');
  for (const Signature::Buffer& buffer : signature.buffers)
    key += cat(buffer.is_written ? " out " : " in ", buffer.dtype);
  return cat(key, '\n', source.text);
}

}  // namespace samebits
