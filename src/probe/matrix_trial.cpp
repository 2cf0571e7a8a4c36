#include "probe/matrix_trial.h"

#include <array>
#include <random>
#include <span>
#include <vector>

#include "emit/emit.h"
#include "kernel/matrix.h"
#include "kernel/staged.h"
#include "samebits/error.h"

namespace samebits::probe {
namespace {

// Adds A * transpose(B) to C. All three are dense, and a row of A or B is as long as a tile's.
constexpr int kRowsOfA = 16 * kernel::kTileWarps;
constexpr int kRowsOfB = 2 * kernel::kMatrixColumns;
constexpr int kRowWords = kernel::kTileWords;

kernel::Kernel matrix_kernel(bool uses_tile_dot) {
  using kernel::Space;
  using kernel::Value;
  using Index = kernel::Staged<std::int32_t>;
  kernel::Builder builder;
  const kernel::Staging staging(builder);
  builder.kernel().group_size = kernel::kTileWarps * kernel::kVirtualWarpSize;
  const kernel::MemoryId a = builder.declare({Space::Buffer, DType::UInt32});
  const kernel::MemoryId b = builder.declare({Space::Buffer, DType::UInt32});
  const kernel::MemoryId c = builder.declare({Space::Buffer, DType::Int32});
  const kernel::MemoryId tile =
      builder.declare({Space::Shared, DType::UInt32, std::int64_t{kRowsOfB} * kRowWords});

  const Index thread(builder.position(kernel::Position::Thread));
  builder.copy_async(tile, ((thread ^ (thread >> 3 & 7)) * 4).value(), b, (thread * 4).value(), 4);
  builder.copy_commit();
  builder.copy_wait(0);
  builder.barrier();

  const Index row = thread >> 2 & 7;
  const Index word = thread & 3;
  const auto row_of_a = [&](int half) { return (thread >> 5) * 16 + row + 8 * half; };
  const auto element_of_c = [&](int lane) {
    return (row_of_a(lane / 2 % 2) * kRowsOfB + lane / 4 * 8 + word * 2 + lane % 2).value();
  };
  std::vector<Value> words(kRowWords / 2);
  for (int lane = 0; lane < std::ssize(words); ++lane)
    words[lane] = builder.load(a, (row_of_a(lane % 2) * kRowWords + lane / 2 * 4 + word).value());
  const Value all_of_a = builder.concat(words);
  std::vector<Value> before(kRowsOfB / 2);
  for (int lane = 0; lane < std::ssize(before); ++lane) before[lane] = builder.load(c, element_of_c(lane));

  Value sums = builder.concat(before);
  if (uses_tile_dot) {
    sums = builder.tile_dot(tile, Index(0).value(), {0, 8, 16, 24}, kRowsOfB, all_of_a, sums);
  } else {
    for (int chunk = 0; chunk < kRowWords / 8; ++chunk) {
      const auto dot = [&](int octet) {
        const auto load = [&](int first) {
          return builder.load(tile, ((row + 8 * octet) * kRowWords + (row * 4 ^ (word + first))).value());
        };
        return builder.matrix_dot(builder.slice(all_of_a, 4 * chunk, 4),
                                  builder.concat({load(8 * chunk), load(8 * chunk + 4)}),
                                  builder.slice(sums, 4 * octet, 4));
      };
      sums = builder.concat({dot(0), dot(1)});
    }
  }
  for (int lane = 0; lane < std::ssize(before); ++lane)
    builder.store(c, element_of_c(lane), builder.extract(sums, lane));
  return builder.finish();
}

}  // namespace

MatrixTrial::MatrixTrial(const Target& target, bool uses_tile_dot)
    : source_(emit::source(matrix_kernel(uses_tile_dot), target)) {}

bool MatrixTrial::passes(device::Backend& backend) const {
  std::shared_ptr<device::Executable> executable;
  try {
    executable = backend.build(source_);
  } catch (const KernelError&) {
    return false;
  }

  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run makes the same trial
  const auto random_words = [&](int count) {
    std::vector<std::uint32_t> words(count);
    for (std::uint32_t& word : words) word = random();
    return words;
  };
  std::vector<std::uint32_t> a = random_words(kRowsOfA * kRowWords);
  std::vector<std::uint32_t> b = random_words(kRowsOfB * kRowWords);
  std::vector<std::uint32_t> c = random_words(kRowsOfA * kRowsOfB);
  // The largest product, in a sum that must wrap and not saturate.
  std::fill_n(a.begin(), kRowWords, 0x8080'8080);
  std::fill_n(b.begin(), kRowWords, 0x8080'8080);
  c[0] = INT32_MAX;

  std::vector<std::uint32_t> expected = c;
  const auto byte = [](const std::vector<std::uint32_t>& words, int row, int i) {
    return static_cast<std::int8_t>(words[row * kRowWords + i / 4] >> 8 * (i % 4));
  };
  for (int i = 0; i < kRowsOfA * kRowsOfB; ++i) {
    for (int k = 0; k < 4 * kRowWords; ++k)
      expected[i] += byte(a, i / kRowsOfB, k) * byte(b, i % kRowsOfB, k);
  }

  const auto upload = [&](std::span<const std::uint32_t> words) {
    auto storage = backend.allocate(words.size_bytes());
    backend.upload(std::as_bytes(words), *storage);
    return storage;
  };
  const std::array owners{upload(a), upload(b), upload(c)};
  const std::array buffers{owners[0].get(), owners[1].get(), owners[2].get()};
  executable->launch({.buffers = buffers, .groups = 1});
  backend.download(*owners[2], 0, std::as_writable_bytes(std::span(c)));
  return c == expected;
}

}  // namespace samebits::probe
