// MaxPool and AvgPool, with their V2, 3D and oneDNN forms.

#include "tensorflow/kernel.h"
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
    const size_t rank = x.shape.size();
    require(!rules_.onednn || rank == 4 || rank == 5, "Input must be 4 or 5-dimensional");
    if (rules_.rank == 5) require_rank("tensor_in", x, 5);
    Pooling pooling = window_.apply(std::move(options), x.shape, rank == 5 && !rules_.onednn);
    if (pooling.across_channels) {
      require_implemented(op_ == Op::max_pool, kAverageAcrossChannels);
      require_implemented(pooling.options.padding.mode != Padding::Mode::given,
                          "Depthwise max pooling does not support explicit padding.");
    }
    const Plan plan = plan_for({op_, x.shape, x.dtype, std::move(pooling.options)});
    run(plan, {x}, {call.allocate(0, plan.output_shape())});
    // The workspace is for oneDNN's gradient, which is replaced too.
    if (rules_.onednn && op_ == Op::max_pool) call.allocate(1, {0});
  }

 private:
  Op op_;
  const Rules& rules_;
  Window window_;
};

constexpr Rules kMax{.ksize_wording = KsizeWording::listed};
constexpr Rules kMaxV2{.ksize_wording = KsizeWording::plain, .ksize_input = 1};
constexpr Rules kAverage{.ksize_wording = KsizeWording::int32_value};
constexpr Rules kVolumes{.rank = 5,
                         .ksize_wording = KsizeWording::non_negative,
                         .across_channels = kVolumesAcrossChannels};

}  // namespace

std::vector<Offer> pool_offers() {
  constexpr Op max = Op::max_pool;
  constexpr Op average = Op::avg_pool;
  return {
      {"MaxPool", create<Pool, max, &kMax>, real_types()},
      {"MaxPoolV2", create<Pool, max, &kMaxV2>, real_types()},
      {"MaxPool3D", create<Pool, max, &kVolumes>, short_floating_types()},
      {"AvgPool", create<Pool, average, &kAverage>, floating_types()},
      {"AvgPool3D", create<Pool, average, &kVolumes>, floating_types()},
      {"_MklNativeMaxPool", create<Pool, max, &kOnednnPlanes>, short_floating_types()},
      {"_MklNativeMaxPool3D", create<Pool, max, &kOnednnVolumes>, short_floating_types()},
      {"_MklNativeAvgPool", create<Pool, average, &kOnednnPlanes>, onednn_average_types()},
      {"_MklNativeAvgPool3D", create<Pool, average, &kOnednnVolumes>, onednn_average_types()},
  };
}

}  // namespace poolkit::tensorflow
