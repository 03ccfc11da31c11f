#include "ops/implementation.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

// The row-major number of the element that `index` names in the plane of the point `at`.
int64_t element_number(const std::string& layout, const Shape& unpooled, Shape at, int64_t index) {
  for (auto axis = std::ssize(at) - 1; axis >= 0; --axis) {
    if (layout[axis] == 'N' || layout[axis] == 'C') continue;
    at[axis] = index % unpooled[axis];
    index /= unpooled[axis];
  }
  int64_t number = 0;
  for (size_t axis = 0; axis < at.size(); ++axis) number = number * unpooled[axis] + at[axis];
  return number;
}

// Anywhere, or rising as a pool's do. Both ways repeat often.
Values random_indices(Random& random, int64_t count, int64_t elements, bool out_of_range) {
  const bool rises = one_in(random, 2);
  Values indices(count);
  for (int64_t i = 0; i < count; ++i) {
    int64_t index = -1;
    if (out_of_range && one_in(random, 5)) {
      index = pick<int64_t>(random, {-2, elements, INT32_MIN, INT32_MAX});
    } else if (elements > 0 && !one_in(random, 20)) {
      index = rises ? (i * elements / count + draw(random, 0, 3)) % elements
                    : draw(random, 0, elements - 1);
    }
    indices[i] = static_cast<double>(index);
  }
  return indices;
}

}  // namespace

std::set<std::string_view> check_unpool(const Problem& problem, Random& random, const Trial& trial,
                                        bool out_of_range) {
  SCOPED_TRACE(to_string(problem));
  const bool is_gradient = problem.op == Op::max_unpool_grad;
  auto [layout, sizes] = std::get<UnpoolOptions>(problem.options);
  sizes.resize(spatial_axes(layout).size(), sizes.front());
  const Shape& pooled = problem.shape;
  Shape unpooled = pooled;
  auto size = sizes.begin();
  for (const size_t axis : spatial_axes(layout)) unpooled[axis] = *size++;
  const Values indices = random_indices(random, count_of(pooled), count_of(sizes), out_of_range);

  std::vector<int64_t> point_of_element(count_of(unpooled), -1);
  bool has_out_of_range = false;
  Shape at(pooled.size());
  for (int64_t point = 0; point < std::ssize(indices); ++point, advance(at, pooled)) {
    const auto index = static_cast<int64_t>(indices[point]);
    if (index >= 0 && index < count_of(sizes)) {
      point_of_element[element_number(layout, unpooled, at, index)] = point;
    } else if (index != -1) {
      has_out_of_range = true;
    }
  }
  std::vector<int64_t> element_of_point(indices.size(), -1);
  for (int64_t element = 0; element < std::ssize(point_of_element); ++element) {
    if (point_of_element[element] >= 0) element_of_point[point_of_element[element]] = element;
  }

  Arranger arranger(random, pooled.size(), trial.placement);
  const Shape& result = is_gradient ? pooled : unpooled;
  std::vector<TestTensor> inputs{
      random_bits(random, problem.dtype, is_gradient ? unpooled : pooled, arranger.next(1))};
  inputs.emplace_back(pick(random, {DType::int32, DType::int64}), pooled, indices,
                      arranger.next(8));
  std::vector<TestTensor> outputs{{problem.dtype, result, arranger.next(1)}};
  const Verify verify = [&](auto& results) {
    EXPECT_TRUE(
        holds_elements(results[0], inputs[0], is_gradient ? element_of_point : point_of_element));
  };
  if (!has_out_of_range) return run_everywhere(problem, trial, inputs, outputs, verify);

  if (tests_cuda()) run_cuda_kernels(problem, trial, inputs, outputs, verify, {.check = false});
  for (const std::string_view kernel : {std::string_view(), kernel_names(problem.op).back()}) {
    const auto plan = Plan::Implementation::create(problem, {kernel, trial.tile_extent});
    std::vector<TestTensor> results = outputs;
    EXPECT_TRUE(plan->run({inputs[0], inputs[1]}, {results[0].view()}, {.check = false}).ok());
    verify(results);
    EXPECT_TRUE(results[0].gaps_are_untouched());
    EXPECT_EQ(plan->run({inputs[0], inputs[1]}, {results[0].view()}).ok(), count_of(result) == 0);
  }
  EXPECT_EQ(message_everywhere(*Plan::create(problem), inputs, outputs) == "ok",
            count_of(result) == 0);
  return {};
}

}  // namespace poolkit::testing
