// The dot product of packed bytes, on each instruction set that spells it differently.

#include <gmock/gmock.h>

#include "cpu/machines.h"
#include "device/cpu/processor.h"
#include "emit/emit.h"

namespace samebits::test {
namespace {

using kernel::Value;

constexpr int kChainLength = 10;  // one of nibbles overflows 16 bits after 8

/// Every pair of uniform extreme words, at an even and an odd seed, then random bytes. None exceeds
/// `largest`.
std::vector<std::uint64_t> packed_bytes(int largest, std::size_t count, unsigned seed) {
  constexpr std::array<std::uint64_t, 4> kExtremes{0x80, 0x7F, 0xFF, 0};
  std::vector<std::uint64_t> words = sample_bits(DType::UInt32, 1024 + count, seed);
  words.erase(words.begin(), words.begin() + 1024);
  for (std::size_t i = 0; i < 16; ++i) words[i] = kExtremes[seed % 2 == 0 ? i % 4 : i / 4] * 0x0101'0101;
  if (largest == kernel::kSignedBytes) return words;
  for (std::uint64_t& word : words) {
    std::uint64_t bounded = 0;
    for (const int shift : {0, 8, 16, 24})
      bounded |= std::min<std::uint64_t>(word >> shift & 255, largest) << shift;
    word = bounded;
  }
  return words;
}

void add_chain(KernelCase& test_case, int largest, int lanes) {
  kernel::Builder& builder = test_case.builder;
  const std::size_t count = test_case.groups * lanes;
  const Value first =
      builder.apply(Op::Multiply, {builder.position(kernel::Position::Group), test_case.index(lanes)});
  const auto load = [&](DType dtype, const std::vector<std::uint64_t>& bits) {
    return builder.load(test_case.input(dtype, bits), first, lanes);
  };
  const Value a = load(DType::UInt32, packed_bytes(largest, count, 0));
  const Value b = load(DType::UInt32, packed_bytes(kernel::kSignedBytes, count, 1));
  Value sum = load(DType::Int32, sample_bits(DType::Int32, count, 2));
  for (int i = 0; i < kChainLength; ++i) sum = builder.dot(a, b, sum, largest);
  builder.store(test_case.output(DType::Int32, count), first, sum);
}

class OnEachDotInstruction : public OnEachMachine {};

TEST_P(OnEachDotInstruction, ChainsAreExactAtEveryBoundAndWidth) {
  KernelCase test_case;
  test_case.groups = 32;
  for (const int largest : {kernel::kSignedBytes, 15, 16, 63, 127, 128, 129, 255}) {
    for (const int lanes : {1, 3, 8, 16, 20}) add_chain(test_case, largest, lanes);
  }
  expect_reference_bits(test_case);
}

INSTANTIATE_TEST_SUITE_P(, OnEachDotInstruction,
                         testing::Values("host", "avx2", "sse2", "aarch64", "aarch64_dotprod"),
                         [](const auto& machine) { return machine.param; });

std::string nibble_chain_for(const std::string& features) {
  KernelCase test_case;
  test_case.groups = 2;
  add_chain(test_case, 15, 16);
  const device::cpu::Processor processor{"x86_64-unknown-linux-gnu", "", features};
  return emit::source(test_case.builder.finish(), processor.target()).text;
}

TEST(DotInstruction, FollowsTheFeaturesOfAnX86) {
  using testing::HasSubstr;
  EXPECT_THAT(nibble_chain_for("+sse2"), HasSubstr("sse2.pmadd.wd"));
  EXPECT_THAT(nibble_chain_for("+ssse3,+avx2"), HasSubstr("avx2.pmadd.ub.sw"));
  EXPECT_THAT(nibble_chain_for("+ssse3,+avx2,+avxvnni"), HasSubstr("vpdpbusd.256"));
  EXPECT_THAT(nibble_chain_for("+ssse3,+avx512bw,+avx512vl"), HasSubstr("pmaddubs.w.512"));
  EXPECT_THAT(nibble_chain_for("+ssse3,+avx512bw,+avx512vl,+avx512vnni"), HasSubstr("vpdpbusd.512"));
}

}  // namespace
}  // namespace samebits::test
