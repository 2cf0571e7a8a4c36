#include "support/quantized_candidates.h"

#include "core/text.h"
#include "samebits/samebits.hpp"
#include "schedule/schedule.h"
#include "support/arrays.h"
#include "support/weights.h"

namespace samebits::test {

void expect_quantized_candidate(Device device, std::string_view schedule, std::string_view format, int seed) {
  const bool has_pair = seed % 2 == 1;
  const bool has_experts = seed % 3 == 2;
  // The last panel, segment, tile and band are all short.
  constexpr int kRows = 37;
  constexpr int kLength = 2304;
  const Shape shape = has_experts ? Shape{3, 41, kLength} : Shape{41, kLength};
  const Quantized gate = random_weights(format, shape, seed);
  const Quantized up = random_weights(format, shape, seed + 1);
  const auto layer = [&](const Array& x, const Array& choices) {
    const auto experts = has_experts ? std::optional(choices % 3) : std::nullopt;
    const Array y = quantized_matmul(x, gate, experts);
    return has_pair ? y - quantized_matmul(x, up, experts) : y;
  };
  const Array x = random_array(DType::Float32, {kRows, kLength}, Mix::Ordinary, seed);
  const Array choices = random_array(DType::Int32, {kRows}, Mix::Wild, seed);
  const Array expected = layer(x, choices);

  std::string forced;
  const schedule::ScopedPicker picker([&](const schedule::Task& task) {
    const auto* fusion = std::get_if<fusion::Fusion>(&task.step.work);
    if (fusion == nullptr || fusion->products.empty()) return schedule::pick(task);
    std::vector<schedule::Config> configs = schedule::candidates(task);
    std::erase_if(configs, [&](const schedule::Config& config) { return config.schedule != schedule; });
    const schedule::Config& config =
        configs.at(Random(seed).next() % std::max<std::size_t>(configs.size(), 1));
    forced = to_string(config);
    return config;
  });
  const Array actual = compile(layer, {.shapeless = seed % 5 < 2})(x.to(device), choices.to(device));
  EXPECT_FALSE(forced.empty());
  EXPECT_TRUE(same_bits(actual, expected))
      << format << " on " << device.name() << ", seed " << seed << ": " << forced;
}

}  // namespace samebits::test
