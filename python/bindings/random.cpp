#include "samebits/random.h"

#include "convert.h"
#include "module.h"

namespace samebits::python {

void bind_random(nb::module_& module) {
  using namespace nb::literals;
  const auto shape = "shape"_a = nb::tuple();
  const auto float32 = "dtype"_a = DType::Float32;

  // samebits.random gives these their public names.
  module.def("_random_key", adapt(random::key), "seed"_a, nb::kw_only(), "device"_a = nb::none(),
             "The key for an integer, or one key for each integer in an array.");
  module.def("_random_split", adapt(random::split), "key"_a, "num"_a = 2, "`num` new keys.");
  module.def("_random_fold_in", adapt(random::fold_in), "key"_a, "data"_a,
             "A new key for each integer, such as a step or a request's number.");
  module.def("_random_bits", adapt(random::bits), "key"_a, shape, "dtype"_a = DType::UInt32);
  module.def("_random_uniform", adapt(random::uniform), "key"_a, shape, float32, "low"_a = 0, "high"_a = 1);
  module.def("_random_normal", adapt(random::normal), "key"_a, shape, float32);
  module.def("_random_categorical", adapt(random::categorical), "key"_a, "logits"_a,
             "For each row, an index into the last axis, drawn with probability softmax(logits).");
}

}  // namespace samebits::python
