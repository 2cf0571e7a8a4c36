#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include "array/donation.h"
#include "array/transfer.h"
#include "core/dtypes.h"
#include "core/float_mode.h"
#include "core/text.h"
#include "host/lanes.h"
#include "host/scalar.h"
#include "host/tensor.h"

namespace samebits {
namespace {

constexpr std::string_view kOpening = "Array(";
constexpr std::int64_t kMostShownInFull = 1000;
constexpr std::int64_t kEdgeItems = 3;
constexpr std::size_t kLineWidth = 80;

/// The shortest decimal that reads back as these bits.
std::string float_text(std::uint64_t bits, DType dtype) {
  double value = host::to_float<double>(host::cast(bits, dtype, DType::Float64));
  if (std::isnan(value)) return "nan";
  std::array<char, 32> text{};
  // A whole number such as float16's 65504 is no longer than its rounded form, 65500, and is less puzzling.
  const bool is_short_integer = value == std::trunc(value) && std::fabs(value) < 1e7;
  for (int digits = 1; digits <= 9 && dtype != DType::Float64 && !is_short_integer; ++digits) {
    std::snprintf(text.data(), text.size(), "%.*g", digits, value);
    const double rounded = std::strtod(text.data(), nullptr);
    if (host::bits_of(rounded, dtype) != bits) continue;
    value = rounded;
    break;
  }
  const bool is_moderate = value == 0 || (std::fabs(value) >= 1e-4 && std::fabs(value) < 1e16);
  const auto format = is_moderate ? std::chars_format::fixed : std::chars_format::scientific;
  std::string shown(text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format).ptr);
  return is_moderate && shown.find('.') == std::string::npos ? shown + ".0" : shown;
}

std::string element_text(std::uint64_t bits, DType dtype) {
  if (dtype == DType::Bool) return bits != 0 ? "True" : "False";
  if (is_float(dtype)) return float_text(bits, dtype);
  return is_signed_integer(dtype) ? cat(host::sign_extend(bits, bit_width(dtype))) : cat(bits);
}

/// Nested brackets in NumPy's layout, with the elements right-aligned.
class Printer {
 public:
  explicit Printer(const Array& array)
      : data_(detail::Access::data(array)),
        shape_(data_.geometry->extents),
        is_abridged_(data_.geometry->count > kMostShownInFull),
        elements_(is_abridged_ ? host::allocate(array.dtype(), {}) : array::to_tensor(array)),
        strides_(is_abridged_ ? data_.geometry->strides : host::row_major_strides(shape_)) {}

  std::string print() {
    // The first pass only finds the widest element.
    for (int pass = 0; pass < 2; ++pass) {
      text_ = kOpening;
      print_block(0, 0);
    }
    return text_;
  }

  [[nodiscard]] bool is_abridged() const { return is_abridged_; }

 private:
  void print_block(std::size_t axis, std::int64_t position) {
    if (axis == shape_.size()) return print_element(position);
    const std::int64_t size = shape_[axis];
    text_ += '[';
    for (std::int64_t i = 0; i < size; ++i) {
      if (i > 0) separate(axis);
      if (is_abridged_ && i == kEdgeItems && size > 2 * kEdgeItems) {
        text_ += "...";
        separate(axis);
        i = size - kEdgeItems;
      }
      print_block(axis + 1, position + i * strides_[axis]);
    }
    text_ += ']';
  }

  std::string read_element(std::int64_t position) {
    std::uint64_t bits = 0;
    if (is_abridged_) {
      const std::size_t first_byte = (data_.offset + position) * item_size(elements_.dtype);
      data_.device->backend().download(*data_.storage, first_byte, elements_.bytes);
    }
    host::load(elements_, is_abridged_ ? 0 : position, {&bits, 1});
    return element_text(bits, elements_.dtype);
  }

  void print_element(std::int64_t position) {
    std::string& element = shown_[position];
    if (element.empty()) element = read_element(position);
    width_ = std::max(width_, element.size());
    text_.append(width_ - element.size(), ' ').append(element);
  }

  void separate(std::size_t axis) {
    text_ += ',';
    const std::size_t inner_axes = shape_.size() - 1 - axis;
    const std::size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + width_ + 2 <= kLineWidth) {
      text_ += ' ';
    } else {
      text_.append(std::max<std::size_t>(inner_axes, 1), '\n').append(kOpening.size() + axis + 1, ' ');
    }
  }

  const detail::ArrayData& data_;
  host::Sizes shape_;
  bool is_abridged_;
  /// All of a small array. A large one is read an element at a time, since few of them are shown.
  host::Tensor elements_;
  host::Sizes strides_;
  /// By position, so that the second pass reads nothing again.
  std::unordered_map<std::int64_t, std::string> shown_;
  std::size_t width_ = 0;
  std::string text_;
};

}  // namespace

std::string to_string(const Array& array) {
  const std::string shape = cat(", shape=", array.shape());
  const std::string closing = cat(", dtype=", array.dtype(), ", device='", array.device().name(), "')");
  if (array.is_traced()) return cat(kOpening, "<traced>", shape, closing);
  if (array::is_overwritten(detail::Access::data(array))) return cat(kOpening, "<donated>", shape, closing);
  if (array.size() == 0) return cat(kOpening, "[]", shape, closing);

  const StandardFloatMode float_mode;
  Printer printer(array);
  return cat(printer.print(), printer.is_abridged() ? shape : "", closing);
}

}  // namespace samebits
