#pragma once

#include <samebits/kernel.h>

namespace tutorial {

namespace sb = samebits;
using namespace samebits::lang;

inline sb::Array vector_add(const sb::Array& x, const sb::Array& y) {
  static const Kernel kernel([](In<float> a, In<float> b, Out<float> sum) {
    const Int i = global_index();
    if_(i < sum.size(), [&] { sum[i] = a[i] + b[i]; });
  });
  if (x.shape() != y.shape()) throw sb::ShapeError("vector_add needs arrays of one shape");
  return kernel({.outputs = {x.shape()}, .groups = kernel.groups_for(x.size())}, x, y)[0];
}

}  // namespace tutorial
