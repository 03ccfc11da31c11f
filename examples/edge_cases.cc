// An empty batch is an ordinary tensor, and a zero stride is an ordinary error. Neither affects the
// call after it.

#include <poolkit/ops.h>

#include <iostream>
#include <numeric>
#include <vector>

namespace {

template <class Values>
void print(const char* label, const Values& values) {
  std::cout << label;
  for (const auto& value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main() {
  using poolkit::DType;

  // A detector found no boxes.
  const poolkit::PoolOptions same{
      .layout = "NHWC", .window = {2}, .strides = {1}, .padding = poolkit::Padding::same()};
  const auto none = poolkit::max_pool({nullptr, DType::float32, {0, 4, 4, 1}}, same);
  if (!none.ok()) return 1;
  print("max_pool of an empty batch has shape", none->shape());

  const float dy = 1;
  const auto refused =
      poolkit::avg_pool_grad({1, 1, 2, 2}, {&dy, DType::float32, {1, 1, 1, 1}},
                             {.layout = "NCHW", .window = {2}, .strides = {1, 1, 0, 2}});
  if (refused.ok()) return 1;
  std::cout << "a zero stride gives \"" << refused.status().message() << "\"\n";

  // Plan once, then run in your own memory.
  const poolkit::PoolOptions halve{.layout = "HW", .window = {2}};
  const auto plan = poolkit::Plan::create({poolkit::Op::max_pool, {4, 4}, DType::float32, halve});
  if (!plan.ok()) return 1;
  std::vector<float> x(16);
  std::vector<float> y(4);
  std::iota(x.begin(), x.end(), 1.0F);
  const poolkit::Status status = plan->run({{x.data(), DType::float32, {4, 4}}},
                                           {{y.data(), DType::float32, plan->output_shape()}});
  print("the next call pools 1 to 16 into", y);
  return status.ok() && y == std::vector<float>{6, 8, 14, 16} ? 0 : 1;
}
