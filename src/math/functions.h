// The elementary functions, for V<float> and V<double> in the vocabulary of scalar.h. docs/accuracy.md gives
// their errors. The order of the operations in them defines the project's bits: changing it changes results.
#pragma once

#include "math/division.h"
#include "math/error_function.h"
#include "math/exponential.h"
#include "math/float_bits.h"
#include "math/hyperbolic.h"
#include "math/inverse_trigonometric.h"
#include "math/log_add_exp.h"
#include "math/logarithm.h"
#include "math/power.h"
#include "math/trigonometric.h"
