// Fractions of three integer words, for the rare steps that cancel more bits than a Pair has.
#pragma once

#include <array>

#include "math/float_bits.h"
#include "math/pair.h"

namespace samebits::math::detail {

// Adds up words at their places in a fraction, and settles the carries once.
template <template <class> class V, class Word>
class ColumnSum {
 public:
  // A word at place -1 is a whole number, and drops out.
  void add(int place, V<Word> word) {
    if (place < 0) return;
    words_[place] = words_[place] + word;
    carries_[place] = carries_[place] + convert<Word>(words_[place] < word);
  }

  // Of a product that reaches beyond the last place, only the upper word counts.
  void add_product(int place, V<Word> a, V<Word> b) {
    add(place - 1, mul_high(a, b));
    if (place < kPlaces) add(place, a * b);
  }

  std::array<V<Word>, 3> total() {
    for (int place = kPlaces - 1; place > 0; --place) add(place - 1, carries_[place]);
    return words_;
  }

 private:
  static constexpr int kPlaces = 3;

  std::array<V<Word>, kPlaces> words_;
  std::array<V<Word>, kPlaces> carries_;
};

// A number in [0, 1), of 96 bits for float and 192 for double. Arithmetic is modulo 1.
template <template <class> class V, class T>
struct Fraction {
  using Word = Bits<T>;
  static constexpr int kWords = 3;

  static Fraction constant(const Word (&words)[kWords]) { return {{words[0], words[1], words[2]}}; }

  // Truncates an x in [0, 1).
  static Fraction of(V<T> x) {
    Fraction fraction;
    for (V<Word>& word : fraction.words) {
      const V<T> shifted = x * two_to_the<T>(Layout<T>::kWidth);
      const V<T> whole = trunc(shifted);
      word = convert<Word>(whole);
      x = shifted - whole;
    }
    return fraction;
  }

  // The value in [-1/2, 1/2), times 2^exponent. It is not normalized.
  Pair<V, T> signed_value(int exponent = 0) const {
    // Half words convert exactly, and their sum stays exact for as long as they cancel.
    constexpr int kHalf = Layout<T>::kWidth / 2;
    constexpr Word kHalfMask = (Word{1} << kHalf) - 1;
    int weight = exponent - kHalf;
    const V<SignedBits<T>> leading = bitcast<SignedBits<T>>(words[0]) >> SignedBits<T>{kHalf};
    Pair<V, T> value{convert<T>(leading) * two_to_the<T>(weight), T(0)};
    for (const V<Word>& half : {words[0] & kHalfMask, words[1] >> Word{kHalf}, words[1] & kHalfMask,
                                words[2] >> Word{kHalf}, words[2] & kHalfMask}) {
      weight -= kHalf;
      const Pair<V, T> sum = ordered_sum(value.high, convert<T>(half) * two_to_the<T>(weight));
      value = {sum.high, value.low + sum.low};
    }
    return value;
  }

  friend Fraction operator-(const Fraction& a, const Fraction& b) {
    Fraction difference;
    V<bool> borrows = false;
    for (int i = kWords - 1; i >= 0; --i) {
      difference.words[i] = a.words[i] - b.words[i] - convert<Word>(borrows);
      borrows = (a.words[i] < b.words[i]) | (borrows & (a.words[i] == b.words[i]));
    }
    return difference;
  }

  friend Fraction operator*(const Fraction& a, V<Word> integer) {
    ColumnSum<V, Word> sum;
    for (int i = 0; i < kWords; ++i) sum.add_product(i, a.words[i], integer);
    return {sum.total()};
  }

  // Falls short by less than 5 units of the last place.
  friend Fraction operator*(const Fraction& a, const Fraction& b) {
    ColumnSum<V, Word> sum;
    for (int i = 0; i < kWords; ++i) {
      for (int j = 0; i + j < kWords; ++j) sum.add_product(i + j + 1, a.words[i], b.words[j]);
    }
    return {sum.total()};
  }

  std::array<V<Word>, kWords> words;  // the most significant first
};

}  // namespace samebits::math::detail
