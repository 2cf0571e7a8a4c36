#include "emit/emit.h"

#include <utility>

#include "core/fail.h"
#include "core/interrupt.h"
#include "kernel/legalize.h"

namespace samebits::emit {
namespace {

std::string print(const kernel::Kernel& kernel, const Target& target) {
  switch (target.language) {
    case Language::Llvm: return print_llvm(kernel, target);
    case Language::Cuda:
    case Language::Hip:
    case Language::Metal: return print_c_family(kernel, target);
    case Language::Wgsl: return print_wgsl(kernel, target);
  }
  fail<KernelError>("there is no printer for this target");
}

}  // namespace

Source source(kernel::Kernel kernel, const Target& target) {
  check_interrupt();
  const kernel::Kernel legal = kernel::legalize(std::move(kernel), target);
  return {print(legal, target), kernel::signature_of(legal)};
}

}  // namespace samebits::emit
