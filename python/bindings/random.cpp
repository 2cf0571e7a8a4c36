#include "samebits/random.h"

#include "convert.h"
#include "module.h"

namespace samebits::python {

void bind_random(nb::module_& module) {
  // samebits.random gives these their public names and signatures.
  module.def("_random_key", adapt(random::key), nb::arg(), nb::arg().none());
  module.def("_random_split", adapt(random::split));
  module.def("_random_fold_in", adapt(random::fold_in));
  module.def("_random_bits", adapt(random::bits));
  module.def("_random_uniform", adapt(random::uniform));
  module.def("_random_normal", adapt(random::normal));
  module.def("_random_categorical", adapt(random::categorical));
}

}  // namespace samebits::python
