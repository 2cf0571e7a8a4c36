// docs/architecture.md follows softmax through the compiler. Its listings must be what the stages give today.

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "core/targets.h"
#include "core/text.h"
#include "fusion/listing.h"
#include "runtime/modules.h"
#include "samebits/samebits.hpp"

namespace samebits {
namespace {

/// The fenced block after `<!-- listing: NAME -->`.
std::string documented(std::string_view name) {
  std::ostringstream file;
  file << std::ifstream(SAMEBITS_ARCHITECTURE_PAGE).rdbuf();
  const std::string page = file.str();
  const std::size_t mark = page.find(cat("<!-- listing: ", name, " -->"));
  if (mark == std::string::npos) return {};
  const std::size_t first = page.find('\n', page.find("```", mark)) + 1;
  return page.substr(first, page.find("```", first) - first);
}

/// A line of "..." in the page stands for any lines.
void expect_listing(std::string_view name, const std::string& actual) {
  const std::string shown = documented(name);
  constexpr std::string_view kGap = "...\n";
  bool matches = !shown.empty();
  std::size_t position = 0;
  for (std::size_t first = 0; matches && first <= shown.size();) {
    const std::size_t end = std::min(shown.find(kGap, first), shown.size());
    const std::string run = shown.substr(first, end - first);
    const std::size_t found = actual.find(run, position);
    matches = found != std::string::npos && (first > 0 || found == 0) &&
              (end < shown.size() || actual.ends_with(run));
    position = found + run.size();
    first = end + kGap.size();
  }
  EXPECT_TRUE(matches) << "the listing \"" << name << "\" is now:\n" << actual;
}

TEST(Walkthrough, ListingsAreCurrent) {
  const Function function(
      [](std::span<const Operand> x) { return Function::Results{{softmax(x[0].array())}}; },
      {.shapeless = true});
  const std::array<Operand, 1> arguments{ones({1000, 32})};
  const Function::Call call{.arguments = arguments};
  const test::TracedCall traced(function, call);
  expect_listing("graph", to_string(traced.traced->recording.graph));

  const Target target = cuda_target("sm_90");
  const compiler::Lowered lowered =
      compiler::lower(traced.traced->recording, traced.layouts, traced.frame.bindings(), target);
  ASSERT_EQ(lowered.kernels.size(), 1);
  expect_listing("fusion", to_string(std::get<fusion::Fusion>(lowered.plan.steps[0].work)));
  expect_listing("configuration", cat(lowered.kernels[0].config, '\n'));
  expect_listing("kernel", to_string(lowered.kernels[0].kernel));

  const Module module = traced.compile(target);
  expect_listing("source", module.kernels[0].text);
  expect_listing("module", to_string(module));
}

}  // namespace
}  // namespace samebits
