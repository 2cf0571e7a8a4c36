#pragma once

// The whole C++ array API. Hand-written kernels are in samebits/kernel.h, and the C API in
// samebits/samebits.h. Nothing in a namespace named `detail` is a part of the interface.

#include "samebits/array.h"
#include "samebits/attention.h"
#include "samebits/audit.h"
#include "samebits/bundle.h"
#include "samebits/compile.h"
#include "samebits/device.h"
#include "samebits/dlpack.h"
#include "samebits/host.h"
#include "samebits/ops.h"
#include "samebits/quantized.h"
#include "samebits/random.h"
#include "samebits/sampling.h"
#include "samebits/sorting.h"
#include "samebits/streams.h"
#include "samebits/transforms.h"
