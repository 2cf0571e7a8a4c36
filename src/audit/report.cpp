#include <array>
#include <bit>
#include <charconv>

#include "core/dtypes.h"
#include "core/float_mode.h"
#include "core/text.h"
#include "host/scalar.h"
#include "samebits/audit.h"

namespace samebits {
namespace {

std::string value_of(DType dtype, std::uint64_t bits) {
  if (dtype == DType::Bool) return bits != 0 ? "true" : "false";
  if (is_unsigned_integer(dtype)) return cat(bits);
  if (is_integer(dtype)) return cat(static_cast<std::int64_t>(host::cast(bits, dtype, DType::Int64)));
  const StandardFloatMode mode;
  const auto value = std::bit_cast<double>(host::cast(bits, dtype, DType::Float64));
  std::array<char, 32> text{};
  const auto end = dtype == DType::Float64
                       ? std::to_chars(text.begin(), text.end(), value)
                       : std::to_chars(text.begin(), text.end(), static_cast<float>(value));
  return {text.data(), end.ptr};
}

// Such as "0x3F80 (1)".
std::string shown(DType dtype, std::uint64_t bits) {
  std::string digits;
  for (int shift = bit_width(dtype) - 4; shift >= 0; shift -= 4)
    digits += "0123456789ABCDEF"[(bits >> shift) & 15];
  return cat("0x", digits, " (", value_of(dtype, bits), ')');
}

}  // namespace

std::string to_string(const Difference& difference) {
  const DType dtype = difference.dtype;
  std::string text = cat(difference.operation, " differs at [", join(difference.index), "] of its ", dtype,
                         " result: reference ", shown(dtype, difference.reference), ", eager ",
                         shown(dtype, difference.eager), ", compiled ", shown(dtype, difference.compiled));
  std::vector<std::string> inputs;
  inputs.reserve(difference.inputs.size());
  for (const Difference::Input& input : difference.inputs) {
    inputs.push_back(cat(input.dtype, ' ', shown(input.dtype, input.bits)));
  }
  if (!inputs.empty()) text += cat("; given ", join(inputs));
  if (!difference.deviation.empty()) text += cat("; declared as ", difference.deviation);
  return text;
}

std::string to_string(const AuditReport& report) {
  const std::string verdict = cat(report.ok ? "ok" : "FAILED", " on ", report.device, ": ");
  if (report.difference) return cat(verdict, *report.difference);
  return cat(verdict, "compiled, eager and the reference agree on ", report.operations,
             report.operations == 1 ? " operation" : " operations");
}

}  // namespace samebits
