#pragma once

// Every operation on arrays. Names and meanings follow the Python array API standard, and docs/numerics.md
// fixes the bits. Each runs at once, or joins the trace inside `compile`.
//
// A declaration and its comment also make the operation's entry in the C API, its Python function and its
// entry in docs/api-reference.md. Lines with `@python`, `@pyparam` and `>>>` are about Python alone.

#include "samebits/ops/creation.h"     // IWYU pragma: export
#include "samebits/ops/elementwise.h"  // IWYU pragma: export
#include "samebits/ops/indexing.h"     // IWYU pragma: export
#include "samebits/ops/neural.h"       // IWYU pragma: export
#include "samebits/ops/numpy.h"        // IWYU pragma: export
#include "samebits/ops/operators.h"    // IWYU pragma: export
#include "samebits/ops/reductions.h"   // IWYU pragma: export
#include "samebits/ops/views.h"        // IWYU pragma: export
