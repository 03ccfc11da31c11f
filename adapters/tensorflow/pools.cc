// MaxPool and AvgPool, with their V2, 3D and oneDNN forms.

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"
#include "tensorflow/window.h"

namespace poolkit::tensorflow {
namespace {

class Pool final : public Kernel {
 public:
  Pool(const Attributes& attributes, Op op, const Rules* rules)
      : op_(op), rules_(*rules), window_(attributes, *rules) {}

  void compute(const Call& call) const override {
    const ConstTensorView x = call.input(0);
    PoolOptions options = window_.options(call);
    if (rules_.onednn) check_as_onednn(options, x.shape);
    if (rules_.rank == 5) require_rank("tensor_in", x, 5);
    Pooling pooling =
        window_.apply(std::move(options), x.shape, rules_.rank == 5 && !rules_.onednn);
    if (pooling.across_channels) {
      require_implemented(op_ == Op::max_pool || rules_.onednn, kAverageAcrossChannels);
      require_implemented(pooling.options.padding.mode != Padding::Mode::given,
                          "Depthwise max pooling does not support explicit padding.");
    }
    const Plan plan = plan_for({op_, x.shape, x.dtype, std::move(pooling.options)});
    run(plan, {x}, {call.allocate(0, plan.output_shape())});
    // The workspace is for oneDNN's gradient, which is replaced too.
    if (rules_.onednn && op_ == Op::max_pool) call.allocate(1, {0});
  }

 private:
  void check_as_onednn(const PoolOptions& options, const Shape& input) const {
    const size_t rank = input.size();
    require(rank == 4 || rank == 5, "Input must be 4 or 5-dimensional");
    require(rank == options.window.size(), "Input must be rank ", options.window.size(),
            " but got rank ", rank);
    if (op_ != Op::max_pool || options.padding.mode != Padding::Mode::valid) return;
    const size_t first = window_.first_spatial_axis();
    for (size_t axis = first; axis < first + rank - 2; ++axis) {
      require(input[axis] == 0 || options.window[axis] <= input[axis], "The ksize dimension ", axis,
              " (value ", options.window[axis], ") is larger than the input tensor dimension ",
              axis, " (value ", input[axis], ").");
    }
  }

  Op op_;
  const Rules& rules_;
  Window window_;
};

constexpr Rules kMax{.ksize_wording = KsizeWording::listed};
constexpr Rules kMaxV2{.ksize_wording = KsizeWording::plain, .ksize_input = 1};
constexpr Rules kAverage{.ksize_wording = KsizeWording::int32_value};
constexpr Rules kVolumePools{.rank = 5,
                             .ksize_wording = KsizeWording::non_negative,
                             .across_channels = kVolumesAcrossChannels};

}  // namespace

std::vector<Offer> pool_offers() {
  constexpr Op max = Op::max_pool;
  constexpr Op average = Op::avg_pool;
  return {
      {"MaxPool", create<Pool, max, &kMax>, real_types()},
      {"MaxPoolV2", create<Pool, max, &kMaxV2>, real_types()},
      {"MaxPool3D", create<Pool, max, &kVolumePools>, short_floating_types()},
      {"AvgPool", create<Pool, average, &kAverage>, floating_types()},
      {"AvgPool3D", create<Pool, average, &kVolumePools>, floating_types()},
      {"_MklNativeMaxPool", create<Pool, max, &kOnednnPlanes>, short_floating_types()},
      {"_MklNativeMaxPool3D", create<Pool, max, &kOnednnVolumes>, short_floating_types()},
      {"_MklNativeAvgPool", create<Pool, average, &kOnednnPlanes>, onednn_average_types()},
      {"_MklNativeAvgPool3D", create<Pool, average, &kOnednnVolumes>, onednn_average_types()},
  };
}

}  // namespace poolkit::tensorflow
