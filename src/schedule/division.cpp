#include "schedule/division.h"

namespace samebits::schedule {

Value divide(Writer& w, Value dividend, Value divisor) { return w.map(Op::Divide, {dividend, divisor}); }

}  // namespace samebits::schedule
