#include "emit/llvm_writer.h"

#include <utility>

namespace samebits::emit::llvm {
namespace {

std::string integer_name(DType dtype) { return cat('i', dtype == DType::Bool ? 1 : bit_width(dtype)); }

}  // namespace

std::string type_name(kernel::Type type) {
  if (type.lanes > 1) return cat('<', type.lanes, " x ", type_name({type.dtype}), '>');
  if (type.dtype == DType::Float32) return "float";
  return type.dtype == DType::Float64 ? "double" : integer_name(type.dtype);
}

std::string mangled(kernel::Type type) {
  if (type.lanes > 1) return cat('v', type.lanes, mangled({type.dtype}));
  const bool is_wide_float = is_float(type.dtype) && !is_narrow_float(type.dtype);
  return is_wide_float ? cat('f', bit_width(type.dtype)) : integer_name(type.dtype);
}

std::string to_string(const Operand& operand) { return cat(type_name(operand.type), ' ', operand.name); }

std::string Writer::call(std::string_view result, std::string_view intrinsic,
                         const std::vector<std::string>& arguments) {
  std::vector<std::string_view> types;
  types.reserve(arguments.size());
  for (const std::string_view argument : arguments) {
    types.push_back(
        argument.substr(0, argument.front() == '<' ? argument.find('>') + 1 : argument.find(' ')));
  }
  const std::string callee = cat(result, " @llvm.", intrinsic);
  declarations.insert(cat("declare ", callee, '(', join(types), ")\n"));
  if (result != "void") return define("call ", callee, '(', join(arguments), ')');
  line("call ", callee, '(', join(arguments), ')');
  return {};
}

std::string Writer::allocate(std::string_view type, bool is_array) {
  std::string name = fresh("%local");
  allocations += cat("  ", name, " = alloca ", type, is_array ? ", align 64\n" : "\n");
  return name;
}

void Writer::begin_block(std::string label) {
  block = std::move(label);
  body += cat(block, ":\n");
}

void Writer::continue_in(std::string label) {
  line("br label %", label);
  begin_block(std::move(label));
}

void Writer::branch(std::string_view condition, std::string_view taken, std::string_view other,
                    std::string_view note) {
  line("br i1 ", condition, ", label %", taken, ", label %", other, note);
}

}  // namespace samebits::emit::llvm
