#pragma once

#include "compiler/lowering.h"
#include "module/module.h"

namespace samebits::compiler {

/// Lowers the trace, emits its kernels and plans its memory. It needs no device.
Module compile(const trace::Recording& recording, const LayoutConvention& layouts,
               symbolic::Bindings bindings, const Target& target, const Scheduler& scheduler = {});

}  // namespace samebits::compiler
