// The permute and select engines at extents and offsets that have broken other libraries. The CPU,
// which the oracle checks, gives the expected bits.

#include <algorithm>
#include <cstring>

#include "core/environment.h"
#include "cuda/runtime/memory.h"
#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

int64_t bytes_of(const Tensor& tensor) { return tensor.size() * size_of(tensor.dtype()); }

bool have_same_bits(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::memcmp(a.data(), b.data(), bytes_of(a)) == 0;
}

// Indices lie in [0, `index_end`). A condition is mostly false, but true at its end.
std::vector<Tensor> inputs_for(const Plan& plan, int64_t index_end) {
  Random random(1);
  std::vector<Tensor> inputs;
  for (const TensorDescription& input : plan.inputs()) {
    Tensor& tensor = inputs.emplace_back(Tensor::allocate(input.dtype, input.shape).value());
    const int64_t count = tensor.size();
    if (input.name == "indices") {
      std::generate_n(tensor.data<int64_t>(), count,
                      [&] { return draw(random, 0, index_end - 1); });
      tensor.data<int64_t>()[count - 1] = index_end - 1;
    } else if (input.name == "condition") {
      std::fill_n(tensor.data<uint8_t>(), count, 0);
      for (int i = 0; i < 50; ++i) tensor.data<uint8_t>()[draw(random, 0, count - 1)] = 1;
      tensor.data<uint8_t>()[count - 1] = 1;
    } else {
      uint32_t state = random();
      std::generate_n(tensor.data<uint8_t>(), bytes_of(tensor),
                      [&] { return (state = state * 1664525 + 1013904223) >> 24; });
    }
  }
  return inputs;
}

Tensor result_of(const Plan& plan, const std::vector<Tensor>& inputs) {
  const std::vector<ConstTensorView> views(inputs.begin(), inputs.end());
  const TensorView form = plan.describe_outputs(views).value().front();
  Tensor result = Tensor::allocate(form.dtype, form.shape, form.device).value();
  const TensorView view = result;
  EXPECT_EQ(plan.run(views, {&view, 1}).message(), "ok");
  return result;
}

void check_dense(const Problem& problem, int64_t index_end = 0) {
  const Plan plan = Plan::create(problem).value();
  const std::vector<Tensor> inputs = inputs_for(plan, index_end);
  std::vector<Tensor> copies;
  copies.reserve(inputs.size());
  for (const Tensor& input : inputs)
    copies.push_back(Tensor::copy_of(input, Device::cuda()).value());
  EXPECT_TRUE(have_same_bits(*Tensor::copy_of(result_of(plan, copies), Device::cpu()),
                             result_of(plan, inputs)))
      << to_string(problem);
}

constexpr DType kByte = DType::uint8;

TEST(MovedExtents, ABatchOf65536AndAMillionChannels) {
  for (const auto& [batch, channels] : {std::pair<int64_t, int64_t>{65'536, 4}, {1, 1'000'000}}) {
    const Shape shape{batch, channels, 1, 1};
    check_dense({Op::depth_to_space, shape, kByte, BlockOptions{"NCHW", 2}});
    check_dense({Op::space_to_depth, {batch, 2, 2, channels}, kByte, BlockOptions{"NHWC", 2}});
    check_dense({Op::greater, shape, kByte, NoOptions(), {channels, 1, 1}});
    check_dense({Op::where, shape, DType::boolean, NoOptions()});
    check_dense({Op::gather, shape, kByte, GatherOptions{2}, {2}}, 1);
    for (const Op op : {Op::max_unpool, Op::max_unpool_grad}) {
      check_dense({op, shape, kByte, UnpoolOptions{"NCHW", {1, 2}}}, 2);
    }
  }
}

TEST(MovedExtents, AnAxisOf16777217) {
  constexpr int64_t kLength = 16'777'217;
  check_dense({Op::depth_to_space, {2, kLength}, kByte, BlockOptions{"CW", 2}});
  check_dense({Op::equal, {kLength}, kByte, NoOptions(), {kLength}});
  check_dense({Op::where, {kLength}, DType::boolean, NoOptions()});
  check_dense({Op::gather, {kLength}, kByte, GatherOptions{0}, {100}}, kLength);
  for (const Op op : {Op::max_unpool, Op::max_unpool_grad}) {
    check_dense({op, {100}, kByte, UnpoolOptions{"W", {kLength}}}, kLength);
  }
}

// A device's copy of a tensor. If that is of bytes, the two halves along its first axis lie more
// than 2^32 apart, and the memory between them is never touched.
class Spread {
 public:
  explicit Spread(const Tensor& tensor)
      : halves_(size_of(tensor.dtype()) == 1 ? 2 : 1),
        bytes_(bytes_of(tensor) / halves_),
        memory_(Tensor::allocate(kByte, {(halves_ - 1) * kApart + bytes_}, Device::cuda()).value()),
        view_{memory_.data(), tensor.dtype(), tensor.shape(), tensor.strides(), Device::cuda()} {
    if (halves_ == 2) view_.strides[0] = kApart;
  }

  const TensorView& view() const { return view_; }

  void write(const Tensor& tensor) {
    for (int half = 0; half < halves_; ++half) {
      ASSERT_TRUE(copy_bytes(memory_.data<std::byte>() + half * kApart, view_.device,
                             tensor.data<std::byte>() + half * bytes_, Device::cpu(), bytes_)
                      .ok());
    }
  }

  void read(Tensor& tensor) const {
    for (int half = 0; half < halves_; ++half) {
      ASSERT_TRUE(copy_bytes(tensor.data<std::byte>() + half * bytes_, Device::cpu(),
                             memory_.data<std::byte>() + half * kApart, view_.device, bytes_)
                      .ok());
    }
  }

 private:
  static constexpr int64_t kApart = (int64_t{1} << 32) + 4096;

  int halves_;
  int64_t bytes_;
  Tensor memory_;
  TensorView view_;
};

// Returns the kernels that could do it.
std::set<std::string_view> check_far_apart(const Problem& problem, int64_t index_end = 0,
                                           int64_t tile_extent = 0) {
  const Plan plan = Plan::create(problem).value();
  const std::vector<Tensor> inputs = inputs_for(plan, index_end);
  const Tensor expected = result_of(plan, inputs);
  std::vector<Spread> copies;
  std::vector<ConstTensorView> views;
  for (const Tensor& input : inputs) {
    copies.emplace_back(input).write(input);
    views.push_back(copies.back().view());
  }
  Spread out(expected);
  Tensor result = Tensor::allocate(expected.dtype(), expected.shape()).value();
  std::set<std::string_view> ran;
  for (const std::string_view kernel : cuda_kernel_names(problem.op)) {
    std::memset(result.data(), 0x55, bytes_of(result));
    out.write(result);
    const Status status =
        Plan::Implementation::create(problem, {kernel, tile_extent})->run(views, {&out.view(), 1});
    if (status.argument() == "kernel") continue;
    EXPECT_EQ(status.message(), "ok");
    out.read(result);
    EXPECT_TRUE(have_same_bits(result, expected)) << to_string(problem) << " on " << kernel;
    ran.insert(kernel);
  }
  return ran;
}

TEST(MovedExtents, OffsetsBeyondThirtyTwoBits) {
  using Names = std::set<std::string_view>;
  const BlockOptions planar{"NCHW", 2};
  EXPECT_EQ(check_far_apart({Op::depth_to_space, {2, 8, 9, 64}, kByte, planar}),
            (Names{"interleave", "tiled", "permute_general"}));
  EXPECT_EQ(check_far_apart({Op::space_to_depth, {2, 4, 8, 128}, kByte, planar}),
            (Names{"deinterleave", "tiled", "permute_general"}));
  EXPECT_EQ(check_far_apart({Op::space_to_depth, {2, 8, 8, 64}, kByte, BlockOptions{"NHWC", 2}}),
            (Names{"runs", "tiled", "permute_general"}));
  const BlockOptions vectors{"NCHW_VECT_C", 3, BlockMode::crd};
  EXPECT_EQ(check_far_apart({Op::depth_to_space, {2, 9, 2, 2, 4}, kByte, vectors}),
            Names{"regroup"});
  EXPECT_EQ(check_far_apart({Op::greater, {2, 64}, kByte, NoOptions(), {2, 64}}),
            (Names{"compare_packs", "compare_general"}));
  EXPECT_EQ(check_far_apart({Op::where, {2, 64}, DType::boolean, NoOptions()}),
            Names{"where_general"});
  for (const int64_t axis : {0, 1}) {
    EXPECT_EQ(check_far_apart({Op::gather, {2, 7}, kByte, GatherOptions{axis}, {2}}, 2),
              Names{"gather_general"});
  }
  for (const Op op : {Op::max_unpool, Op::max_unpool_grad}) {
    const Problem planes{op, {2, 5}, kByte, UnpoolOptions{"NW", {9}}};
    EXPECT_EQ(check_far_apart(planes, 9), Names{"unpool_hashed"});
    EXPECT_EQ(check_far_apart(planes, 9, 1), (Names{"unpool_dense", "unpool_hashed"}));
    EXPECT_EQ(check_far_apart({op, {2, 5}, kByte, UnpoolOptions{"HW", {2, 9}}}, 18),
              Names{"unpool_hashed"});
  }
}

TEST(MovedExtents, MoreThanTwoToThe31Elements) {
  if (!is_switched_on("POOLKIT_TEST_HUGE")) GTEST_SKIP() << "set POOLKIT_TEST_HUGE=1";
  constexpr int64_t kWidth = (int64_t{1} << 30) + 64;
  const uint8_t mark = 200;
  const uint8_t level = 7;
  Tensor x = Tensor::allocate(kByte, {2, kWidth}, Device::cuda()).value();
  ASSERT_TRUE(cuda::use_stream(0, nullptr, [&](cuda::Context& context) {
                return cuda::fill_bytes(context, x.data(), level, x.size());
              }).ok());
  for (const int64_t place : {int64_t{3}, 2 * kWidth - 5}) {
    ASSERT_TRUE(copy_bytes(x.data<uint8_t>() + place, x.device(), &mark, Device::cpu(), 1).ok());
  }
  const auto on_host = [](const Tensor& tensor) {
    return values_of(*Tensor::copy_of(tensor, Device::cpu()));
  };
  const Tensor y = depth_to_space(x, {"CW", 2}).value();
  const ConstTensorView row{y.data(), kByte, {y.size()}, {}, y.device()};
  const Tensor marks = where(*greater(row, {&level, kByte})).value();
  EXPECT_EQ(on_host(marks), (Values{6, 2 * (kWidth - 5) + 1}));
  EXPECT_EQ(on_host(*gather(row, marks)), (Values{mark, mark}));
}

}  // namespace
}  // namespace poolkit::testing
