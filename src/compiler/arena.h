#pragma once

#include <span>

#include "module/module.h"

namespace samebits::compiler {

/// Fills the module's arena, and gives each of its buffers there a slot. `sizes` are the buffers' bytes.
///
/// Buffers are matched by their sizes under `bindings`. That needs no guard, since a slot is as large as its
/// largest buffer in any call.
void plan_arena(Module& module, std::span<const symbolic::Expr> sizes, symbolic::Bindings bindings);

}  // namespace samebits::compiler
