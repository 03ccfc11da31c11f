// Every op with each argument in turn at each odd value, through C++ and C.

#include <iostream>
#include <map>

#include "ops/op_table.h"
#include "support/any_problem.h"
#include "support/each_op.h"
#include "support/through_c.h"

namespace poolkit::testing {
namespace {

// Each `odd(usual)` gives the values to try in the place of one.

std::vector<bool> odd(bool /*usual*/) { return {false, true}; }
std::vector<int64_t> odd(int64_t /*usual*/) { return {kOddIntegers.begin(), kOddIntegers.end()}; }
std::vector<double> odd(double /*usual*/) { return {kOddReals.begin(), kOddReals.end()}; }

std::vector<Number> odd(const Number& /*usual*/) {
  std::vector<Number> values(kOddIntegers.begin(), kOddIntegers.end());
  values.insert(values.end(), kOddReals.begin(), kOddReals.end());
  values.emplace_back(UINT64_MAX);
  return values;
}

std::vector<DType> odd(DType /*usual*/) {
  std::vector<DType> dtypes;
  for (int dtype = -1; dtype <= static_cast<int>(DType::bytes16) + 1; ++dtype)
    dtypes.push_back(static_cast<DType>(dtype));
  return dtypes;
}

std::vector<std::string> odd(const std::string& /*usual*/) {
  return {"",     "N",    "NC",   "HW",   "NHW",   "nhwc",        "CWHN",
          "NDHW", "NHWW", "NHWN", "NHW?", "NCDHW", "NCHW_VECT_C", std::string(5000, 'W')};
}

template <NamedEnum Enum>
std::vector<Enum> odd(Enum /*usual*/) {
  std::vector<Enum> values;
  for (int value = -1; value <= std::ssize(names_in(Enum())); ++value)
    values.push_back(static_cast<Enum>(value));
  for (const int value : {INT32_MAX, INT32_MIN}) values.push_back(static_cast<Enum>(value));
  return values;
}

// Of any length, and with each element odd at the lengths that mean something.
template <class T>
std::vector<std::vector<T>> odd_lists(const std::vector<T>& usual, const T& neutral,
                                      const std::vector<T>& elements) {
  std::vector<std::vector<T>> lists;
  for (size_t length = 0; length <= kMaxRank + 1; ++length) {
    std::vector<T> list = usual;
    list.resize(length, usual.size() == 1 ? usual[0] : neutral);
    lists.push_back(list);
    if (length != 1 && length != 2 && length != 4) continue;
    for (size_t i = 0; i < length; ++i) {
      for (const T& element : elements) lists.emplace_back(list)[i] = element;
    }
  }
  return lists;
}

std::vector<PerAxis> odd(const PerAxis& usual) {
  return odd_lists<int64_t>(usual, 1, odd(int64_t{}));
}

std::vector<std::vector<Border>> odd(const std::vector<Border>& usual) {
  return odd_lists(usual, Border::reflect, odd(Border()));
}

std::vector<Footprint> odd(const Footprint& /*usual*/) {
  const std::vector<uint8_t> corners{1, 0, 0, 1};
  std::vector<Footprint> values{{}, {{1, 2, 2, 1}, {0, 0, 0, 0}}, {{1, 1, 1, 2}, {0, 255}}};
  for (const Shape& shape : odd(PerAxis{1, 2, 2, 1})) values.push_back({shape, corners});
  return values;
}

std::vector<Padding> odd(const Padding& /*usual*/) {
  std::vector<Margins> ends;
  for (const int64_t elements : kOddIntegers)
    ends.insert(ends.end(), {{elements, 0}, {0, elements}, {elements, elements}});
  std::vector<Padding> values{Padding::valid(),
                              Padding::same(),
                              Padding::same_lower(),
                              {Padding::Mode::same, {{1, 1}}},
                              static_cast<Padding::Mode>(-1),  // NOLINT
                              static_cast<Padding::Mode>(4)};  // NOLINT
  for (const auto& margins : odd_lists<Margins>({}, {}, ends))
    values.push_back(Padding::per_axis(margins));
  return values;
}

template <class T>
std::vector<std::optional<T>> odd(const std::optional<T>& /*usual*/) {
  std::vector<std::optional<T>> values(1);
  for (const auto& value : odd(T())) values.emplace_back(value);
  return values;
}

std::vector<Problem> odd(const Problem& usual) {
  std::vector<Problem> problems;
  for (const Shape& shape : odd(usual.shape)) problems.emplace_back(usual).shape = shape;
  for (const Shape& shape : odd(usual.other_shape))
    problems.emplace_back(usual).other_shape = shape;
  for (const DType dtype : odd(usual.dtype)) problems.emplace_back(usual).dtype = dtype;
  std::visit(
      [&]<class Struct>(const Struct& options) {
        for_each_field<Struct>([&](const auto& field) {
          for (const auto& value : odd(options.*field.member))
            std::get<Struct>(problems.emplace_back(usual).options).*field.member = value;
        });
      },
      usual.options);
  return problems;
}

// The plain problem, and the same with channels first, where a window of any size leaves outputs.
// The latter also comes with compact indices, if the op has them.
std::vector<Problem> usual_problems(Op op) {
  std::vector<Problem> problems(2, plain_problem_of_each_op(2)[static_cast<int>(op)]);
  problems[1].shape = {2, 4, 4, 6};
  std::visit(
      [](auto& options) {
        if constexpr (requires { options.layout; }) options.layout = "NCHW";
        if constexpr (requires { options.padding; }) options.padding = Padding::same();
        if constexpr (requires { options.base_dilation; }) options.base_dilation = {1};
      },
      problems[1].options);
  if (!other_input_of(op).empty() && other_input_of(op) != "boxes") problems[1].other_shape = {6};
  if (row_of(op).takes_extra_field("compact_indices")) {
    problems.push_back(
        problem_of(to_string(problems[1]) + " return_indices=true compact_indices=true"));
  }
  if (op == Op::window_filter) {
    problems[1].options =
        problem_of("window_filter reducer=rank rank=1 footprint=1,1,2,3:110011 border=constant")
            .options;
  }
  if (row_of(op).computes.family == OpFamily::filter) problems[1].dtype = DType::int16;
  return problems;
}

class OddArguments : public ::testing::TestWithParam<Op> {};

TEST_P(OddArguments, GiveTheRightResultOrAClearError) {
  Random random(1);
  std::map<Outcome, int> counts;
  for (const Problem& usual : usual_problems(GetParam())) {
    for (const Problem& problem : odd(usual)) {
      SCOPED_TRACE(to_string(problem));
      ++counts[check_any_problem(problem, random, {.only_chosen = scaled(1) == 1})];
      expect_same_plan_through_c(problem);
      ASSERT_FALSE(HasFailure());
    }
    EXPECT_EQ(check_any_problem(usual, random, {}), Outcome::verified);
  }
  EXPECT_GT(counts[Outcome::refused], 0);
  EXPECT_GT(counts[Outcome::verified], 0);
  std::cout << "problems: " << counts[Outcome::refused] << " refused, " << counts[Outcome::planned]
            << " planned, " << counts[Outcome::ran] << " ran, " << counts[Outcome::verified]
            << " verified\n";
}

TEST_P(OddArguments, AnotherOpsOptionsAreRefused) {
  Problem problem = usual_problems(GetParam())[0];
  for (const Problem& other : plain_problem_of_each_op(2)) {
    if (other.options.index() == default_options(GetParam()).index()) continue;
    problem.options = other.options;
    expect_clear_error(Plan::create(problem).status(), name_of(GetParam()));
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, OddArguments, ::testing::ValuesIn(all_ops().begin(), all_ops().end()),
                         name_of_tested_op);

TEST(OddOps, AreRefused) {
  for (const int op : {-1, static_cast<int>(all_ops().size()), INT32_MAX, INT32_MIN}) {
    const Problem problem{.op = static_cast<Op>(op), .options = NoOptions()};
    expect_clear_error(Plan::create(problem).status(), "unknown");
    expect_same_plan_through_c(problem);
  }
}

}  // namespace
}  // namespace poolkit::testing
