#include <iostream>
#include <nlohmann/json.hpp>

#include "samebits/device.h"
#include "subcommands.h"
#include "terminal.h"

namespace samebits::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string name_of(Support support) {
  if (support == Support::Absent) return "absent";
  return support == Support::Native ? "native" : "emulated";
}

Json describe(const Device& device) {
  Json dtypes;
  for (int i = 0; i <= static_cast<int>(DType::Float8E5M2); ++i) {
    const auto dtype = static_cast<DType>(i);
    const TypeSupport support = device.support(dtype);
    dtypes[std::string(name(dtype))] = {{"buffer", name_of(support.buffer)},
                                        {"conversion", name_of(support.conversion)},
                                        {"arithmetic", name_of(support.arithmetic)},
                                        {"dot_product", name_of(support.dot_product)}};
  }
  return {{"name", device.name()},
          {"description", device.description()},
          {"deviations", device.deviations()},
          {"dtypes", dtypes}};
}

void print_device(const Json& device) {
  std::cout << device["name"].get<std::string>() << ": " << device["description"].get<std::string>() << '\n';
  Table table{{"dtype", "buffer", "conversion", "arithmetic", "dot product"}};
  for (const auto& dtype : device["dtypes"].items()) {
    table.push_back({dtype.key()});
    for (const Json& support : dtype.value()) table.back().push_back(support.get<std::string>());
  }
  print_table(table);
  std::cout << "  deviations:" << (device["deviations"].empty() ? " none" : "");
  for (const Json& deviation : device["deviations"]) std::cout << ' ' << deviation.get<std::string>();
  std::cout << "\n\n";
}

}  // namespace

void print_devices(bool as_json) {
  Json present = Json::array();
  Json missing = Json::array();
  for (const Device& device : devices()) present.push_back(describe(device));
  for (const MissingDevice& device : missing_devices()) {
    missing.push_back({{"name", device.name}, {"reason", device.reason}});
  }
  if (as_json) {
    std::cout << Json{{"devices", present}, {"missing", missing}}.dump(2) << '\n';
    return;
  }
  for (const Json& device : present) print_device(device);
  for (const Json& device : missing) {
    std::cout << device["name"].get<std::string>()
              << " is not available: " << device["reason"].get<std::string>() << '\n';
  }
}

}  // namespace samebits::cli
