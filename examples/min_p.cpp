// Min-p filtering from C++: drops the tokens whose probability is under a share of the best one's.
#include <cstdio>
#include <samebits/samebits.hpp>

namespace sb = samebits;

sb::Array min_p(const sb::Array& logits, const sb::Scalar& share) {
  const sb::Array p = softmax(logits);
  return where(p >= max(p, -1, true) * share, logits, -sb::inf);
}

int main(int argc, char** argv) {
  const sb::Device device = argc > 1 ? sb::Device(argv[1]) : sb::Device();
  const sb::Array logits = sb::asarray({2.0F, 1.0F, 0.0F, -1.0F}, device);
  const auto compiled = sb::compile(min_p);

  bool same = true;
  for (const double share : {0.3, 0.1}) {  // one kernel serves every share
    const sb::Array kept = compiled(logits, share);
    std::printf("%g: %s\n", share, to_string(kept).c_str());
    same = same && all(kept == min_p(logits, share));
  }
  std::printf("%s", compiled.explain(logits, 0.3).c_str());
  return same ? 0 : 1;
}
