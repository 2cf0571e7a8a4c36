#include <algorithm>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "samebits/audit.h"
#include "subcommands.h"
#include "terminal.h"

namespace samebits::cli {
namespace {

using Json = nlohmann::ordered_json;
using Checks = std::vector<AuditCheck>;

bool is_ok(const Checks& checks) {
  return std::ranges::all_of(checks, [](const AuditCheck& check) { return check.undeclared == 0; });
}

// As text, since many JSON readers round integers to doubles.
std::string hexadecimal(std::uint64_t bits) {
  std::ostringstream text;
  text << "0x" << std::hex << bits;
  return text.str();
}

Json to_json(const Difference& difference) {
  Json inputs = Json::array();
  for (const Difference::Input& input : difference.inputs) {
    inputs.push_back({{"dtype", name(input.dtype)}, {"bits", hexadecimal(input.bits)}});
  }
  return {{"operation", difference.operation},
          {"dtype", name(difference.dtype)},
          {"index", difference.index},
          {"inputs", inputs},
          {"reference", hexadecimal(difference.reference)},
          {"eager", hexadecimal(difference.eager)},
          {"compiled", hexadecimal(difference.compiled)},
          {"deviation", difference.deviation.empty() ? Json() : Json(difference.deviation)}};
}

Json to_json(const Device& device, const Checks& checks) {
  Json list = Json::array();
  for (const AuditCheck& check : checks) {
    list.push_back({{"operation", check.operation},
                    {"dtype", name(check.dtype)},
                    {"elements", check.elements},
                    {"declared", check.declared},
                    {"undeclared", check.undeclared},
                    {"difference", check.difference ? to_json(*check.difference) : Json()}});
  }
  return {{"name", device.name()},
          {"description", device.description()},
          {"deviations", device.deviations()},
          {"ok", is_ok(checks)},
          {"checks", list}};
}

void print_summary(const Device& device, const Checks& checks) {
  struct Totals {
    std::int64_t operations = 0, elements = 0, declared = 0, undeclared = 0;
  };
  std::map<DType, Totals> by_dtype;
  for (const AuditCheck& check : checks) {
    Totals& totals = by_dtype[check.dtype];
    totals.operations += 1;
    totals.elements += check.elements;
    totals.declared += check.declared;
    totals.undeclared += check.undeclared;
  }
  Table table{{"dtype", "operations", "elements", "declared differences", "undeclared"}};
  for (const auto& [dtype, totals] : by_dtype) {
    table.push_back({std::string(name(dtype)), std::to_string(totals.operations),
                     std::to_string(totals.elements), std::to_string(totals.declared),
                     std::to_string(totals.undeclared)});
  }

  std::cout << device.name() << ": " << device.description() << '\n';
  print_table(table);
  for (const std::string& deviation : device.deviations()) std::cout << "  declares " << deviation << '\n';
  for (const AuditCheck& check : checks) {
    if (check.undeclared > 0 && check.difference) std::cout << "  " << to_string(*check.difference) << '\n';
  }
  std::cout << device.name() << (is_ok(checks) ? " passed" : " FAILED") << '\n' << std::flush;
}

std::vector<Device> chosen_devices(const std::vector<std::string>& names) {
  if (!names.empty()) return {names.begin(), names.end()};
  std::vector<Device> all = devices();
  std::erase(all, Device("reference"));
  if (all.empty()) throw DeviceError("there is no device to audit; `samebits devices` says why");
  return all;
}

}  // namespace

bool run_audit(const AuditRequest& request) {
  DeviceAuditOptions options{.seed = request.seed};
  for (const std::string& dtype : request.dtypes) options.dtypes.push_back(dtype_named(dtype));

  bool all_ok = true;
  Json reports = Json::array();
  for (const Device& device : chosen_devices(request.devices)) {
    const Checks checks = [&] {
      const ProgressBar bar(device.name());
      options.progress = [&bar](int done, int total) { bar.show(done, total); };
      return audit_device(device, options);
    }();
    all_ok &= is_ok(checks);
    if (request.as_json) {
      reports.push_back(to_json(device, checks));
    } else {
      print_summary(device, checks);
    }
  }
  if (request.as_json)
    std::cout << Json{{"ok", all_ok}, {"seed", request.seed}, {"devices", reports}}.dump(2) << '\n';
  return all_ok;
}

}  // namespace samebits::cli
