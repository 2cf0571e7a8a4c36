#include <array>

#include "core/overloaded.h"
#include "core/text.h"
#include "module/module.h"

namespace samebits {
namespace {

std::string list_arguments(const ArgumentConvention& convention) {
  using Convention = ArgumentConvention;
  const Overloaded type_of{
      [](const Convention::ArrayArgument& array) { return cat(array.dtype, '[', join(array.shape), ']'); },
      [](const Convention::NumberArgument& number) {
        return cat(number.is_real ? "real s" : "integer s", number.symbol);
      },
      [](const Convention::FixedArgument& fixed) {
        return cat("exactly ", static_cast<std::uint64_t>(fixed.bits));
      },
  };
  std::string text;
  for (std::size_t i = 0; i < convention.arguments.size(); ++i)
    text += cat("argument ", i, ": ", std::visit(type_of, convention.arguments[i]), '\n');
  return text;
}

std::string list_symbols(const Module& module) {
  constexpr std::array kFields{"offset", "buffer size", "stride"};
  std::string text;
  int id = 0;
  for (const auto& [argument, axis] : module.arguments.symbols)
    text += cat('s', id++, " = ", axis ? cat("size ", *axis) : "value", " of argument ", argument, '\n');
  for (const auto& [field, array, axis] : module.layouts.symbols) {
    const bool is_stride = field == LayoutConvention::Symbol::Field::Stride;
    text += cat('s', id++, " = ", kFields[static_cast<int>(field)], is_stride ? cat(' ', axis) : "",
                " of array ", array, '\n');
  }
  return text;
}

}  // namespace

std::string to_string(const Module& module) {
  const auto name_of = [&](int id) {
    constexpr std::array kSources{"input ", "output ", "table ", "slot "};
    return cat(kSources[static_cast<int>(module.buffers[id].source)], module.buffers[id].index);
  };
  std::string text = list_arguments(module.arguments) + list_symbols(module);
  for (const symbolic::Guards* guards : {&module.trace_guards, &module.kernel_guards}) {
    for (const std::string& condition : guards->conditions()) text += cat("guard ", condition, '\n');
  }
  for (std::size_t i = 0; i < module.arena.size(); ++i)
    text += cat("slot ", i, ": ", join(module.arena[i].sizes, " or "), " bytes\n");
  for (const Module::Launch& launch : module.launches) {
    std::vector<std::string> arguments;
    arguments.reserve(launch.buffers.size() + launch.arguments.size());
    for (const int id : launch.buffers) arguments.push_back(name_of(id));
    for (const Module::Parameter& parameter : launch.arguments)
      arguments.push_back(to_string(parameter.number));
    if (launch.loop) {
      text += cat("loop ", launch.loop->count ? cat(*launch.loop->count, " times") : "while true", " on (",
                  join(arguments), ") {\n", module.bodies[launch.loop->body], "}\n");
      continue;
    }
    text +=
        cat("launch kernel ", launch.kernel, " in ", launch.groups, " groups on (", join(arguments), ")\n");
  }
  for (const Module::Result& result : module.results)
    text += cat("return ", result.dtype, '[', join(result.shape), "] in ", name_of(result.buffer), '\n');
  return text;
}

}  // namespace samebits
