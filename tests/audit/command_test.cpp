#if defined(SAMEBITS_HAS_COMMAND)

#include "command.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "audit/faulty_devices.h"

namespace samebits::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

struct Outcome {
  int status;
  std::string output;
  std::string errors;
};

Outcome samebits(std::vector<const char*> arguments) {
  arguments.insert(arguments.begin(), "samebits");
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const int status = cli::run(static_cast<int>(arguments.size()), arguments.data());
  return {status, testing::internal::GetCapturedStdout(), testing::internal::GetCapturedStderr()};
}

TEST(Command, ListsDevicesAsATableAndAsJson) {
  const Outcome table = samebits({"devices"});
  EXPECT_EQ(table.status, 0);
  EXPECT_THAT(table.output, ContainsRegex("float32 +native +native +native"));
  for (const MissingDevice& missing : missing_devices()) {
    EXPECT_THAT(table.output, HasSubstr(missing.name + " is not available: " + missing.reason));
  }

  const auto json = nlohmann::json::parse(samebits({"devices", "--json"}).output);
  ASSERT_EQ(json["devices"].size(), devices().size());
  EXPECT_EQ(json["devices"][0]["name"], devices()[0].name());
  EXPECT_EQ(json["devices"][0]["dtypes"].size(), kAllDTypes.size());
  EXPECT_EQ(json["devices"][0]["dtypes"]["int32"]["arithmetic"], "native");
}

TEST(Command, AnAuditThatPassesExitsWithZero) {
  SKIP_WITHOUT("cpu");
  const Outcome outcome = samebits({"audit", "--device", "cpu", "--dtype", "bool", "--seed", "7"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.output, ContainsRegex("bool +[1-9][0-9]* +[1-9][0-9]* +0 +0\ncpu passed"));
  EXPECT_EQ(outcome.errors, "") << "the progress bar is for terminals";
}

TEST(Command, AnUndeclaredDifferenceExitsWithOne) {
  SKIP_WITHOUT("cpu");
  const char* device = wrong_subtraction().name().c_str();
  const Outcome text = samebits({"audit", "-d", device, "-t", "float32"});
  EXPECT_EQ(text.status, 1);
  EXPECT_THAT(text.output, HasSubstr("  subtract differs at"));
  EXPECT_THAT(text.output, HasSubstr("wrong-subtraction FAILED"));

  const Outcome outcome = samebits({"audit", "-d", device, "-t", "float32", "--json"});
  EXPECT_EQ(outcome.status, 1);
  const auto json = nlohmann::json::parse(outcome.output);
  EXPECT_EQ(json["ok"], false);
  const auto& checks = json["devices"][0]["checks"];
  EXPECT_EQ(checks[0]["operation"], "add");
  EXPECT_EQ(checks[0]["difference"], nullptr);
  EXPECT_EQ(checks[1]["operation"], "subtract");
  EXPECT_GT(checks[1]["undeclared"], 0);
  EXPECT_NE(checks[1]["difference"]["compiled"], checks[1]["difference"]["reference"]);
}

TEST(Command, BadInputExitsWithTwoAndNamesTheCause) {
  const std::vector<std::pair<std::vector<const char*>, const char*>> cases{
      {{}, "subcommand is required"},
      {{"audit", "--fast"}, "--fast"},
      {{"audit", "--seed", "many"}, "many"},
      {{"audit", "--device", "abacus"}, "unknown device 'abacus'"},
      {{"audit", "--dtype", "float33"}, "float33"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = samebits(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.errors, HasSubstr(cause));
    EXPECT_EQ(outcome.output, "");
  }
  EXPECT_EQ(samebits({"--help"}).status, 0);
}

}  // namespace
}  // namespace samebits::test

#endif
