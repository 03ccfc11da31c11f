// reduce_window and select_and_scatter against the oracle.

#include <string>

#include "support/check.h"

namespace poolkit::testing {
namespace {

ReduceWindowOptions random_window(Random& random, Shape& shape, bool reduces) {
  const int64_t rank = one_in(random, 3) ? draw(random, 0, kMaxRank) : draw(random, 1, 3);
  ReduceWindowOptions options{.strides = {}, .base_dilation = {}, .window_dilation = {}};
  options.padding.mode = pick(random, {Padding::Mode::valid, Padding::Mode::same,
                                       Padding::Mode::given, Padding::Mode::given});
  const bool dilates_base =
      reduces && options.padding.mode != Padding::Mode::same && one_in(random, 2);
  for (int axis = 0; axis < rank; ++axis) {
    const bool slides = rank <= 3 || one_in(random, 2);
    const auto small = [&](int64_t high) {
      return slides && one_in(random, 2) ? draw(random, 1, high) : 1;
    };
    shape.push_back(one_in(random, 60) ? 0 : draw(random, 1, rank <= 2 ? 60 : rank <= 4 ? 9 : 3));
    options.window.push_back(slides ? draw(random, 1, rank <= 3 ? 7 : 2) : 1);
    options.strides.push_back(small(4));
    options.base_dilation.push_back(dilates_base ? small(rank <= 3 ? 6 : 2) : 1);
    options.window_dilation.push_back(small(rank <= 3 ? 4 : 2));
    if (options.padding.mode == Padding::Mode::given) {
      const int64_t high = !slides ? 0 : rank <= 3 ? 5 : 1;
      const int64_t low = reduces ? -high : 0;
      options.padding.margins.push_back({draw(random, low, high), draw(random, low, high)});
    }
  }
  return options;
}

DType random_type(Random& random, bool or_bool) {
  return one_in(random, 2) ? random_floating_type(random) : random_integer_type(random, or_bool);
}

TEST(ReduceWindowOracle, RandomGeometry) {
  Random random(1);
  for (int round = 0; round < scaled(900) && !HasFailure(); ++round) {
    Shape shape;
    ReduceWindowOptions options = random_window(random, shape, true);
    options.reducer = pick(random, {Reducer::max, Reducer::min, Reducer::sum});
    const DType dtype = random_type(random, options.reducer != Reducer::sum);
    check_against_oracle({Op::reduce_window, shape, dtype, options}, random, random_trial(random));
  }
}

TEST(ReduceWindowOracle, ArgumentsAtTheirLimitsTakeNoTime) {
  Random random(2);
  for (const char* options : {
           "shape=9 window=3 strides=2147483647 base_dilation=2147483647",
           "shape=9 window=3 strides=2147483646 base_dilation=2147483647 padding=1",
           "shape=9 window=2 window_dilation=2147483647 strides=2147483647 "
           "base_dilation=2147483647",
           "shape=4,9 window=1 strides=1,1073741824 base_dilation=1,2147483647 "
           "padding=0,-2147483647",
           "shape=9 window=1 padding=-2147483647:2147483647",
           "shape=9 window=1 padding=2147483647:-2147483647",
           "shape=9 window=2147483647 padding=2147483647:-4",
       }) {
    for (const std::string reducer : {"max", "min", "sum"}) {
      check_against_oracle(problem_of("reduce_window reducer=" + reducer + " " + options), random);
    }
  }
}

TEST(SelectAndScatterOracle, RandomGeometry) {
  Random random(3);
  for (int round = 0; round < scaled(400) && !HasFailure(); ++round) {
    Shape shape;
    const ReduceWindowOptions window = random_window(random, shape, false);
    const SelectAndScatterOptions options{pick(random, {Reducer::max, Reducer::min}), window.window,
                                          window.strides, window.padding, window.window_dilation};
    check_against_oracle({Op::select_and_scatter, shape, random_type(random, false), options},
                         random, random_trial(random));
  }
}

TEST(XlaOracle, AnyAxisMayBeEmpty) {
  Random random(4);
  for (const std::string op :
       {"reduce_window reducer=min", "reduce_window reducer=sum base_dilation=2",
        "select_and_scatter select=max"}) {
    for (const char* shape : {"0,3,4", "2,0,4", "2,3,0"}) {
      for (const char* rest : {" padding=valid", " padding=2", " padding=2 dtype=i8"}) {
        check_against_oracle(problem_of(op + " window=2 shape=" + shape + rest), random);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
