// Every operation in every dtype, against the reference and against the hashes here and of each release.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "conformance/sweeps.h"
#include "math/samples.h"
#include "support/operations.h"

namespace samebits::test {
namespace {

/// For each operation, a hash for each dtype of its input.
using HashTable = std::map<std::string, std::array<std::string, kDTypeCount>>;

/// FNV-1a over the result's dtype and bytes, with every NaN alike.
std::string hash_of(const Array& array) {
  const DType dtype = array.dtype();
  std::uint32_t hash = 0x811C'9DC5;
  const auto mix = [&](std::uint8_t byte) { hash = (hash ^ byte) * 0x0100'0193; };
  mix(static_cast<std::uint8_t>(dtype));
  for (std::uint64_t bits : bits_of(array)) {
    if (is_nan(bits, dtype)) bits = bit_mask(dtype);
    for (int shift = 0; shift < bit_width(dtype); shift += 8) mix(static_cast<std::uint8_t>(bits >> shift));
  }
  std::array<char, 9> text{};
  std::snprintf(text.data(), text.size(), "%08x", hash);
  return text.data();
}

HashTable read_hashes(const std::filesystem::path& path) {
  HashTable table;
  std::ifstream file(path);
  for (std::string line, operation; std::getline(file, line);) {
    std::istringstream words(line);
    if (!(words >> operation) || operation == "#") continue;
    for (std::string& hash : table[operation]) {
      words >> hash;
      if (hash == "-") hash.clear();
    }
  }
  return table;
}

const HashTable& recorded_hashes() {
  static const auto* const table = new HashTable(read_hashes(SAMEBITS_HASHES_FILE));
  return *table;
}

void expect_released_hashes_kept(const HashTable& table) {
  int compared = 0;
  for (const auto& release : std::filesystem::directory_iterator(SAMEBITS_RELEASES_DIR)) {
    for (const auto& [operation, hashes] : read_hashes(release.path() / "hashes.txt")) {
      ASSERT_TRUE(table.contains(operation)) << operation << " is in release " << release.path().filename();
      for (const DType dtype : kAllDTypes) {
        const auto column = static_cast<std::size_t>(dtype);
        if (hashes[column].empty()) continue;
        EXPECT_EQ(table.at(operation)[column], hashes[column])
            << operation << " of " << name(dtype) << " differs from release " << release.path().filename();
        ++compared;
      }
    }
  }
  EXPECT_GT(compared, 0);
}

void write_hashes(const HashTable& table) {
  std::ofstream file(SAMEBITS_HASHES_FILE);
  file << "# Each operation's results on the fixed inputs of sweeps.cpp, hashed; the same on every device.\n"
          "# To regenerate: SAMEBITS_WRITE_HASHES=1 test_conformance --gtest_filter='Hashes.*'\n"
          "# Columns: "
       << join(kAllDTypes, " ") << '\n';
  for (const auto& [operation, hashes] : table) {
    std::string line = operation;
    for (std::size_t column = 0; column < hashes.size(); ++column) {
      line.resize(24 + 9 * column, ' ');
      line += hashes[column].empty() ? "-" : hashes[column];
    }
    file << line << '\n';
  }
}

TEST(Hashes, ListExactlyWhatTheReferenceComputes) {
  HashTable table;
  for (const DType dtype : kAllDTypes) {
    for (const auto make_sweep : {unary_sweep, binary_sweep, function_sweep, reduction_sweep, composite_sweep,
                                  neural_sweep, sampling_sweep, quantized_sweep, dequantize_sweep,
                                  scatter_sweep, long_scatter_sweep, attention_sweep}) {
      const Sweep sweep = make_sweep(dtype, reference_device());
      for (const Output& output : sweep.body({sweep.operands}))
        table[output.name][static_cast<int>(dtype)] = hash_of(output.value);
    }
  }
  expect_released_hashes_kept(table);
  if (std::getenv("SAMEBITS_WRITE_HASHES") != nullptr && !HasFailure()) write_hashes(table);
  ASSERT_EQ(table.size(), recorded_hashes().size());
  for (const auto& [operation, hashes] : recorded_hashes()) EXPECT_EQ(table[operation], hashes) << operation;
}

/// Where float64's fma is emulated, lavapipe takes seconds to compile each elementary function.
bool is_left_out(const Output& output, DType dtype, Device device) {
  if (dtype != DType::Float64 || !is_sampled(device) || is_test_driver(device)) return false;
  const auto is_function = [&](const auto& operation) {
    return operation.is_elementary && operation.name == output.name;
  };
  return output.name != "exp" &&
         (std::ranges::any_of(unary_operations(), is_function) ||
          std::ranges::any_of(binary_operations(), is_function) || output.name == "softmax" ||
          output.name == "log_softmax" || output.name == "logsumexp");
}

void run_sweep(Sweep (*make_sweep)(DType, Device), DType dtype, Device device) {
  const Sweep sweep = make_sweep(dtype, device);
  const auto body = [&](Inputs in) {
    Outputs outputs = sweep.body(in);
    std::erase_if(outputs, [&](const Output& output) { return is_left_out(output, dtype, device); });
    return outputs;
  };
  const Outputs outputs = Subject(device, body).expect_conforms(sweep.operands);
  for (const Output& output : outputs) {
    ASSERT_TRUE(recorded_hashes().contains(output.name)) << output.name;
    EXPECT_EQ(hash_of(output.value), recorded_hashes().at(output.name)[static_cast<int>(dtype)])
        << output.name;
  }
}

TEST_P(DTypeConformance, UnaryOperationsAndCasts) { run_sweep(unary_sweep, dtype(), device()); }
TEST_P(DTypeConformance, BinaryOperations) { run_sweep(binary_sweep, dtype(), device()); }

TEST_P(Conformance, ElementaryFunctions) {
  for (const DType dtype : dtypes_of(device())) {
    // A narrow float's functions are float32's between two casts.
    if (!is_float(dtype) || (is_narrow_float(dtype) && is_sampled(device()))) continue;
    SCOPED_TRACE(name(dtype));
    run_sweep(function_sweep, dtype, device());
  }
}

/// Random operands seldom reach the branch for results that cancel. Special values share its vectors here.
template <class T>
void expect_cancelling_logaddexp_conforms(Device device) {
  namespace samples = math::testing;
  samples::Operands<T> pairs = samples::hard_cancelling_operands<T>();
  samples::Sampler<T> sampler(0);
  const samples::Operands<T> specials = samples::special_operands<T>(2);
  for (std::size_t i = 0; i < specials.x.size(); ++i) {
    pairs.add({specials.x[i], specials.y[i]});
    pairs.add(sampler.next_cancelling_pair());
  }
  const auto upload = [&](const std::vector<T>& values) {
    return Array::from_bytes(std::as_bytes(std::span(values)), dtype_of<T>, {values.size()},
                             reference_device());
  };
  const auto body = [](Inputs in) { return Outputs{{"logaddexp", logaddexp(in[0], in[1])}}; };
  Subject(device, body).expect_conforms({upload(pairs.x), upload(pairs.y)});
}

TEST_P(Conformance, LogAddExpWhereItCancels) {
  expect_cancelling_logaddexp_conforms<float>(device());
  if (has_dtype(device(), DType::Float64)) expect_cancelling_logaddexp_conforms<double>(device());
}

TEST_P(Conformance, EveryReduction) {
  for (const DType dtype : dtypes_of(device())) {
    // Narrow dtypes are reduced as 32-bit ones.
    if (bit_width(dtype) < 32 && is_sampled(device())) continue;
    SCOPED_TRACE(name(dtype));
    run_sweep(reduction_sweep, dtype, device());
  }
}

TEST_P(Conformance, RunningProductsEinsumAndRandomIntegers) {
  // These are compositions of what the other sweeps cover in every dtype.
  for (const DType dtype : {DType::BFloat16, DType::Int32}) run_sweep(composite_sweep, dtype, device());
}

TEST_P(Conformance, NeuralNetworkBlocksAndSampling) {
  for (const DType dtype : dtypes_of(device())) {
    // These are compositions of what the other sweeps cover in every dtype.
    if (!is_float(dtype) || (dtype != DType::Float32 && is_sampled(device()))) continue;
    SCOPED_TRACE(name(dtype));
    run_sweep(neural_sweep, dtype, device());
    if (!is_float8(dtype) && !(is_test_driver(device()) && is_sampled(device())))
      run_sweep(sampling_sweep, dtype, device());
  }
}

TEST_P(Conformance, AttentionInEveryDType) {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32}) {
    run_sweep(attention_sweep, dtype, device());
    if (is_sampled(device())) break;
  }
}

TEST_P(Conformance, EveryScatter) {
  for (const DType dtype : dtypes_of(device())) {
    if (is_sampled(device()) && dtype != DType::BFloat16) continue;
    SCOPED_TRACE(name(dtype));
    run_sweep(scatter_sweep, dtype, device());
  }
  run_sweep(long_scatter_sweep, DType::Float32, device());
  if (!is_sampled(device())) run_sweep(long_scatter_sweep, DType::BFloat16, device());
}

TEST_P(Conformance, EveryQuantizedFormat) {
  run_sweep(dequantize_sweep, DType::Float32, device());
  for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
    if (dtype == DType::Float32 || !is_sampled(device())) run_sweep(quantized_sweep, dtype, device());
  }
}

TEST_P(Conformance, AnAbsentDTypeIsAnErrorThatNamesIt) {
  const Array x = values(DType::Float32, {4});
  for (const DType dtype : kAllDTypes) {
    if (has_dtype(device(), dtype)) continue;
    try {
      bits_of(astype(x, dtype));
      ADD_FAILURE() << "computed " << name(dtype);
    } catch (const TypeError& error) {
      EXPECT_NE(std::string_view(error.what()).find(name(dtype)), std::string_view::npos) << error.what();
    }
  }
  EXPECT_TRUE(same_bits(x + x, x.to(reference_device()) * 2));
}

}  // namespace
}  // namespace samebits::test
