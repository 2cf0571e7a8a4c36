// Never built: test.cmake compiles it once for each misuse, and expects that misuse's message.

#include <samebits/kernel/control.h>

using namespace samebits::lang;

void body(Out<float> out, Value<float> real, Int integer) {
#if defined(MIXED_TYPES)
  out[0] = real + integer;
#elif defined(STORE_OF_ANOTHER_TYPE)
  out[0] = integer;
#elif defined(REAL_WITH_INTEGER)
  out[integer * 0.5] = real;
#elif defined(BRANCH)
  if (real < 0) out[integer] = real;
#elif defined(FLOAT_ATOMIC)
  out.atomic_add(integer, real);
#else
  out[integer] = real;
#endif
}
