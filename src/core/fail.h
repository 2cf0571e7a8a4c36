#pragma once

#include "core/text.h"
#include "samebits/error.h"

namespace samebits {

template <class Exception, class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Pieces&... pieces) {
  throw Exception(cat(pieces...));
}

}  // namespace samebits
