// A program's outputs under its transform.

#include "samebits/transforms.h"

#include "fuzz/program.h"
#include "samebits/ops.h"

namespace samebits::fuzz {
namespace {

Arrays both(Arrays first, const Arrays& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// A batch of two: the inputs, and the inputs with some of them flipped. The others are the same for both.
class Batch {
 public:
  Batch(const Program& program, Arrays inputs, ArrayFunction f)
      : inputs_(std::move(inputs)), f_(std::move(f)) {
    std::size_t position = 0;
    for (const auto& value : program.values) {
      const auto* input = std::get_if<Input>(&value);
      if (input == nullptr) continue;
      if (position == 0 || input->seed % 2 == 0) mapped_.push_back(position);
      ++position;
    }
  }

  [[nodiscard]] Arrays by_vmap() const {
    return vmap([&](const Arrays& slices) { return member(slices); })(stacks());
  }

  [[nodiscard]] Arrays by_scan() const {
    const auto step = [&](const Arrays& /*carry*/, const Arrays& slices) {
      return std::pair(Arrays(), member(slices));
    };
    return scan(step, {}, stacks()).second;
  }

  [[nodiscard]] Arrays one_by_one() const {
    Arrays flipped;
    for (const std::size_t position : mapped_) flipped.push_back(flip(inputs_[position]));
    Arrays results = f_(inputs_);
    const Arrays second = member(flipped);
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = stack({results[i], second[i]});
    return results;
  }

 private:
  [[nodiscard]] Arrays stacks() const {
    Arrays all;
    for (const std::size_t position : mapped_)
      all.push_back(stack({inputs_[position], flip(inputs_[position])}));
    return all;
  }

  [[nodiscard]] Arrays member(const Arrays& slices) const {
    Arrays arguments = inputs_;
    for (std::size_t i = 0; i < slices.size(); ++i) arguments[mapped_[i]] = slices[i];
    return f_(arguments);
  }

  Arrays inputs_;
  ArrayFunction f_;
  std::vector<std::size_t> mapped_;
};

}  // namespace

Arrays outputs_of(const Program& program, const Arrays& inputs, const Scalar& r, const Scalar& k,
                  bool is_oracle) {
  const auto f = [&](const Arrays& given) {
    const Arrays values = run(program, given, r, k);
    Arrays outputs;
    for (const int output : program.outputs) outputs.push_back(values[output]);
    return outputs;
  };
  switch (program.transform) {
    case Transform::None: break;
    case Transform::Vjp: {
      const auto [results, pull_back] = vjp(f, inputs);
      return both(results, pull_back(results));
    }
    case Transform::Jvp: return std::apply(both, jvp(f, inputs, inputs));
    case Transform::Vmap:
    case Transform::Scan: {
      const Batch batch(program, inputs, f);
      if (is_oracle) return batch.one_by_one();
      return program.transform == Transform::Vmap ? batch.by_vmap() : batch.by_scan();
    }
  }
  return f(inputs);
}

}  // namespace samebits::fuzz
