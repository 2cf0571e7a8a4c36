#pragma once

// Every operation on arrays. Names and meanings follow the Python array API standard, and docs/numerics.md
// fixes the bits. Each runs at once, or joins the trace inside `compile`.

#include "samebits/ops/creation.h"     // IWYU pragma: export
#include "samebits/ops/elementwise.h"  // IWYU pragma: export
#include "samebits/ops/indexing.h"     // IWYU pragma: export
#include "samebits/ops/operators.h"    // IWYU pragma: export
#include "samebits/ops/reductions.h"   // IWYU pragma: export
#include "samebits/ops/views.h"        // IWYU pragma: export
