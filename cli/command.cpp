#include "command.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <stdexcept>

#include "samebits/bundle.h"
#include "subcommands.h"

namespace samebits::cli {
namespace {

enum ExitStatus : std::uint8_t { kSuccess, kUndeclaredDifference, kError };

ExitStatus parse_and_run(int argc, const char* const* argv) {
  CLI::App app("Shows what your devices can do, and checks that they keep the numerics contract.",
               "samebits");
  app.set_version_flag("--version", "samebits " SAMEBITS_VERSION);
  app.require_subcommand(1);
  app.failure_message(CLI::FailureMessage::help);

  bool as_json = false;
  CLI::App* devices = app.add_subcommand("devices", "List the devices and what each does with each dtype");
  devices->add_flag("--json", as_json, "Print JSON");

  AuditRequest request;
  CLI::App* audit = app.add_subcommand("audit", "Compare every operation and dtype with the reference");
  audit->add_option("-d,--device", request.devices, "Such as cpu or webgpu:1 (default: every device)");
  audit->add_option("-t,--dtype", request.dtypes, "Such as bfloat16 (default: every dtype)");
  audit->add_option("--seed", request.seed, "Chooses the values besides the special ones (default: 0)");
  audit->add_flag("--json", request.as_json, "Print JSON");
  audit->footer("Exits with 1 if it finds a difference that the device does not declare, and 2 on an error.");

  std::string path;
  CLI::App* inspect =
      app.add_subcommand("inspect", "Check an exported file, and print its signatures, sizes and targets");
  inspect->add_option("file", path)->required();

  // The Python package's command runs these itself, and leaves only the help to this one.
  const CLI::App* generate = app.add_subcommand("generate", "Run a language model")->prefix_command();
  const CLI::App* verify = app.add_subcommand("verify", "Check a receipt of generate")->prefix_command();

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kError;
  }
  if (generate->parsed() || verify->parsed())
    throw std::runtime_error("language models need the Python package: pip install \"samebits[llm]\"");
  if (audit->parsed()) return run_audit(request) ? kSuccess : kUndeclaredDifference;
  if (inspect->parsed()) {
    std::cout << Bundle::describe(path);
  } else {
    print_devices(as_json);
  }
  return kSuccess;
}

}  // namespace

int run(int argc, const char* const* argv) {
  try {
    const ExitStatus status = parse_and_run(argc, argv);
    return std::cout.flush() ? status : kError;
  } catch (const std::exception& error) {
    std::cerr << "samebits: " << error.what() << '\n';
    return kError;
  }
}

}  // namespace samebits::cli
