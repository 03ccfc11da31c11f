// Gradients against finite differences, which owe nothing to the oracle.

#include <algorithm>
#include <functional>
#include <numeric>

#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

constexpr DType kDouble = DType::float64;
// Far below the gaps between the inputs, so that no argmax changes.
constexpr double kStep = 0x1p-12;

using Function = std::function<Result<Tensor>(const ConstTensorView&)>;

// Checks that `backward(weights)` is the gradient of dot(weights, forward(input)).
void expect_gradient(Random& random, const Shape& shape, const Values& input,
                     const Function& forward, const Function& backward) {
  const Shape output = forward(TestTensor(kDouble, shape, input))->shape();
  const Values weights = random_values(random, kDouble, count_of(output), Data::smooth);
  const Values gradient = values_of(*backward(TestTensor(kDouble, output, weights)));
  ASSERT_EQ(gradient.size(), input.size());
  for (size_t i = 0; i < input.size(); ++i) {
    const auto nudged = [&](double step) {
      Values moved = input;
      moved[i] += step;
      return values_of(*forward(TestTensor(kDouble, shape, moved)));
    };
    const Values above = nudged(kStep);
    const Values below = nudged(-kStep);
    double slope = 0;
    for (size_t j = 0; j < weights.size(); ++j) {
      // A window with no in-bounds element is -inf on both sides.
      if (above[j] != below[j]) slope += weights[j] * (above[j] - below[j]) / (2 * kStep);
    }
    ASSERT_NEAR(gradient[i], slope, 1e-6) << "element " << i;
  }
}

TEST(FiniteDifferences, AllThreeGradients) {
  Random random(4);
  for (const std::string text : {
           "shape=2,3,7,6 layout=NCHW window=3 strides=2 padding=1",
           "shape=1,7,6,9 layout=NHWC window=3,2 strides=1,2 padding=same",
           "shape=2,23 layout=CW window=4 strides=3 dilation=2 padding=2:5 ceil_mode=1",
           "shape=4,5,6,2 layout=DHWC window=2 padding=same_lower",
           "shape=1,6,4,4 layout=NCHW window=1,3,2,1 strides=1,2,1,1",
           "shape=14,13 layout=HW window=11 strides=1 padding=same",
           "shape=5 layout=W window=2 strides=1 padding=3",
       }) {
    SCOPED_TRACE(text);
    const Problem problem = problem_of("max_pool " + text);
    const Shape& shape = problem.shape;
    PoolOptions options = std::get<PoolOptions>(problem.options);
    Values distinct(count_of(shape));
    std::iota(distinct.begin(), distinct.end(), -20.0);
    std::shuffle(distinct.begin(), distinct.end(), random);
    TestTensor x(kDouble, shape, distinct);

    const Function max_backward = [&](const auto& dy) { return max_pool_grad(x, dy, options); };
    expect_gradient(
        random, shape, distinct, [&](const auto& in) { return max_pool(in, options); },
        max_backward);
    const Shape small = oracle_forward_shape(problem);
    expect_gradient(random, small, random_values(random, kDouble, count_of(small), Data::smooth),
                    max_backward,
                    [&](const auto& ddx) { return max_pool_grad_grad(x, ddx, options); });
    for (const bool include : {false, true}) {
      options.count_include_pad = include;
      expect_gradient(
          random, shape, distinct, [&](const auto& in) { return avg_pool(in, options); },
          [&](const auto& dy) { return avg_pool_grad(shape, dy, options); });
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
