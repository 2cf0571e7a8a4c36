#pragma once

#include <cstdint>
#include <vector>

#include "fuzz/program.h"

namespace samebits::fuzz {

/// Grows a program while running it on the reference device, so that each step can suit the values so far.
///
/// No expression here draws from `random_` twice, since compilers order arguments differently and a seed must
/// name the same program everywhere.
class Generator {
 public:
  Generator(std::uint64_t seed, std::vector<DType> dtypes);
  Program finish();

 private:
  // generator.cpp
  Setting random_setting();
  Setting setting_near(const Setting& setting);
  DType random_dtype();
  int add_input(Input input);
  /// Throws Error if the step is invalid, or its result too large or of an absent dtype.
  int add(std::string text, std::vector<int> operands, std::function<Array(const Scope&)> apply);
  /// A value, old or new, that broadcasts with `x`.
  int partner(int x, bool has_same_shape = false);
  int random_axis(int x);
  void try_step();

  // elementwise_steps.cpp
  void unary(int x);
  void binary(int x);
  void with_scalar(int x);
  void ternary(int x);
  void convert(int x);
  void positions(int x);

  // structural_steps.cpp
  void reduce(int x);
  void along_rows(int x);
  void rearrange(int x);
  void enlarge(int x);
  void window(int x);
  void join_arrays(int x);
  void shuffle_records(int x);
  void gather(int x);
  void index_by_arrays(int x);

  // quantized_steps.cpp
  void quantized_product(int x);

  test::Random random_;
  std::vector<DType> dtypes_;
  Program program_;
  std::vector<Array> values_;
};

}  // namespace samebits::fuzz
