// Any text, through every parser. What parses must be written back in a form that parses to itself.

#include <algorithm>

#include "poolkit/poolkit.h"
#include "support/any_problem.h"

namespace poolkit::testing {
namespace {

// Whatever the text held, the message is safe to print on one line.
void expect_printable(const Status& status) {
  if (status.ok()) return;
  expect_clear_error(status, status.op());
  EXPECT_TRUE(std::ranges::all_of(status.message(), [](char letter) {
    return letter >= ' ' && letter <= '~';
  })) << status.message();
}

void check_through_c(const std::string& text, const Status& expected) {
  if (text.find('\0') != std::string::npos) return;
  poolkit_plan* plan = nullptr;
  poolkit_error error;
  EXPECT_EQ(poolkit_plan_parse(text.c_str(), &plan, &error), static_cast<int>(expected.code()));
  EXPECT_EQ(plan != nullptr, expected.ok());
  poolkit_plan_destroy(plan);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  // With no null after it, so that a read past its end shows.
  const std::string_view text(reinterpret_cast<const char*>(bytes), count);
  expect_printable(parse_device(text).status());
  expect_printable(parse_padding_mode(text).status());
  expect_printable(parse_block_mode(text).status());
  if (const auto dtype = parse_dtype(text)) {
    EXPECT_EQ(parse_dtype(name_of(*dtype)), dtype);
  }

  const auto problem = parse_problem(text);
  const Status status = problem.ok() ? Plan::create(*problem).status() : problem.status();
  expect_printable(status);
  check_through_c(std::string(text), status);
  if (!problem.ok()) return 0;
  const std::string written = to_string(*problem);
  EXPECT_EQ(to_string(problem_of(written)), written);
  Random random(count);
  check_any_problem(*problem, random, {.only_cpu = true, .only_chosen = true});
  return 0;
}

}  // namespace poolkit::testing
