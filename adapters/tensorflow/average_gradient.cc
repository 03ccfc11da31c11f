// AvgPoolGrad, with its 3D and oneDNN forms.

#include <algorithm>
#include <utility>

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"
#include "tensorflow/window.h"

namespace poolkit::tensorflow {
namespace {

class AveragePoolGradient final : public Kernel {
 public:
  AveragePoolGradient(const Attributes& attributes, const Rules* rules)
      : rules_(*rules), window_(attributes, *rules) {}

  void compute(const Call& call) const override {
    const ConstTensorView extents = call.input(0);
    const ConstTensorView dy = call.input(1);
    PoolOptions options = window_.options(call);
    if (rules_.onednn) check_ranks_as_onednn(extents, dy, options.window.size());
    check_ranks(extents, dy);
    const Shape shape = checked_shape(values_in(extents));
    try {
      const Plan plan = plan_for(problem_of(std::move(options), shape, dy));
      run(plan, {dy}, {call.allocate(0, shape)});
    } catch (const Refusal&) {
      // Most stock kernels look no further once they see that the result is empty.
      if (element_count(shape) > 0 || (rules_.rank == 5 && !rules_.onednn)) throw;
      call.allocate(0, shape);
    }
  }

 private:
  static void check_ranks_as_onednn(const ConstTensorView& extents, const ConstTensorView& dy,
                                    size_t rank) {
    require(extents.shape.size() == 1, "orig_input_shape must be a 1D tensor, but got a ",
            extents.shape.size(), "D tensor with shape ", extents.shape);
    require(dy.shape.size() == rank, "Expected grad tensor to be ", rank, "D, but got a ",
            dy.shape.size(), "D tensor.");
    require(std::cmp_equal(extents.shape[0], rank), "Expected orig_input shape to represent a ",
            rank, "D shape, but got a ", extents.shape[0], "D shape.");
  }

  void check_ranks(const ConstTensorView& extents, const ConstTensorView& dy) const {
    const auto rank = static_cast<int64_t>(rules_.rank);
    require(extents.shape == Shape{rank}, rank == 4 ? "out_backprop" : "tensor_in",
            " must be 1-dimensional and ", rank, " elements");
    require_rank("out_backprop", dy, rules_.rank);
  }

  Problem problem_of(PoolOptions options, const Shape& shape, const ConstTensorView& dy) const {
    require_implemented(rules_.onednn || options.window[window_.channel_axis()] == 1,
                        kAverageAcrossChannels);
    Pooling pooling = window_.apply(std::move(options), shape, rules_.rank == 5 && !rules_.onednn);
    Problem problem{Op::avg_pool_grad, shape, dy.dtype, std::move(pooling.options)};
    if (dy.shape != pooling.output_shape) refuse_as_stock(plan_for(problem), dy.shape);
    require_shape("grad", dy, pooling.output_shape);
    return problem;
  }

  // Stock has a message for some wrong shapes of dy. With the others it reads or writes past a
  // tensor, or gives a partial result.
  void refuse_as_stock(const Plan& plan, const Shape& dy) const {
    const Shape& dx = plan.output_shape();
    const size_t channels = window_.channel_axis();
    if (rules_.rank == 4) {
      if (channels == 3 && element_count(dy) > 0 && element_count(dx) > 0) check_reach(plan, dy);
    } else if (!rules_.onednn) {
      require(dx[0] == dy[0],
              "Expected first dimension of tensor_in_shape and out_backprop to match, got ", dx[0],
              " and ", dy[0]);
      require(dx[channels] == dy[channels],
              "Expected last dimension of tensor_in_shape and out_backprop to match, got ",
              dx[channels], " and ", dy[channels]);
      for (size_t i = 0; i < 3; ++i) {
        const size_t axis = window_.first_spatial_axis() + i;
        check_start(plan, axis, dy[axis] - 1);
      }
    }
    require(!rules_.onednn || dx[0] == dy[0],
            "Expected first dimension of orig_input and diff_dst to match, got ", dx[0], " and ",
            dy[0]);
  }

  static void check_start(const Plan& plan, size_t axis, int64_t window) {
    const int64_t stride = std::get<PoolOptions>(plan.problem().options).strides[axis];
    require(window <= plan.output_shape()[axis] / stride,
            "index * stride must be less than or equal to input size");
  }

  // The last element that stock would write for a window.
  static int64_t last_element(const Plan& plan, size_t axis, int64_t window) {
    check_start(plan, axis, window);
    const auto& options = std::get<PoolOptions>(plan.problem().options);
    const int64_t extent = plan.output_shape()[axis];
    const int64_t size = options.window[axis];
    const int64_t start = window * options.strides[axis] - plan.padding()[axis].before;
    return (std::max<int64_t>(start, 0) + size > extent ? extent : start + size) - 1;
  }

  static void check_reach(const Plan& plan, const Shape& dy) {
    const Shape& dx = plan.output_shape();
    const int64_t size = element_count(dx);
    for (int64_t row = 0; row < dy[1]; ++row) {
      const int64_t last_row = last_element(plan, 1, row);
      for (int64_t column = 0; column < dy[2]; ++column) {
        // Unsigned, so that the largest shapes only wrap.
        const uint64_t index =
            ((dy[0] - uint64_t{1}) * dx[1] + last_row) * dx[2] + last_element(plan, 2, column);
        require(std::cmp_less(index, size), "Output only has ", size,
                " elements but computation requested would use element with index=", index);
      }
    }
  }

  const Rules& rules_;
  Window window_;
};

constexpr Rules kPlanes{.strides_name = "strides"};
constexpr Rules kVolumes{
    .rank = 5, .ksize_wording = KsizeWording::got, .across_channels = kVolumesAcrossChannels};

}  // namespace

std::vector<Offer> average_gradient_offers() {
  using Gradient = AveragePoolGradient;
  return {
      {"AvgPoolGrad", create<Gradient, &kPlanes>, floating_types()},
      {"AvgPool3DGrad", create<Gradient, &kVolumes>, floating_types()},
      {"_MklNativeAvgPoolGrad", create<Gradient, &kOnednnPlanes>, onednn_average_types()},
      {"_MklNativeAvgPool3DGrad", create<Gradient, &kOnednnVolumes>, onednn_average_types()},
  };
}

}  // namespace poolkit::tensorflow
