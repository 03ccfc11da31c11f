// MaxPoolGrad and MaxPoolGradGrad, with their V2, 3D and oneDNN forms.

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"
#include "tensorflow/window.h"

namespace poolkit::tensorflow {
namespace {

// It finds the argmax in the forward op's input, and needs only the shape of its output.
class MaxPoolGradient final : public Kernel {
 public:
  MaxPoolGradient(const Attributes& attributes, Op op, const Rules* rules)
      : op_(op), rules_(*rules), window_(attributes, *rules) {}

  void compute(const Call& call) const override {
    const ConstTensorView x = call.input(0);
    const ConstTensorView y = call.input(1);
    const ConstTensorView gradient = call.input(2);
    const bool second = op_ == Op::max_pool_grad_grad;
    const bool volumes = rules_.rank == 5;
    require_rank("tensor_in", x, rules_.rank);
    require_rank("tensor_out", y, rules_.rank);
    require_rank(second ? "out_grad_backprop" : "out_backprop", gradient, rules_.rank);
    Pooling pooling = window_.apply(window_.options(call), x.shape, volumes && !second);
    require_shape("orig_output", y, pooling.output_shape);
    require_shape("grad", gradient, second ? x.shape : pooling.output_shape);
    require(gradient.dtype == x.dtype, "grad must have the type of orig_input");
    if (second && volumes) {
      require_elements("tensor_in", x);
      require_elements("tensor_out", y);
    }
    const Plan plan = plan_for({op_, x.shape, x.dtype, std::move(pooling.options)});
    run(plan, {x, gradient}, {call.allocate(0, plan.output_shape())});
  }

 private:
  static void require_elements(std::string_view name, const ConstTensorView& tensor) {
    const std::string_view type = tensor.dtype == DType::float32   ? "float"
                                  : tensor.dtype == DType::float16 ? "half"
                                                                   : name_of(tensor.dtype);
    require(element_count(tensor.shape) > 0, "received empty tensor ", name,
            ": Tensor<type: ", type, " shape: ", tensor.shape, " values: >");
  }

  Op op_;
  const Rules& rules_;
  Window window_;
};

constexpr Rules kFirst{
    .strides_name = "strides",
    .across_channels = "MaxPoolingGrad is not yet supported on the depth dimension."};
constexpr Rules kSecond{
    .strides_name = "strides",
    .across_channels = "MaxPoolingGradGrad is not yet supported on the depth dimension."};
constexpr Rules kEitherV2{
    .strides_name = "strides", .across_channels = kFirst.across_channels, .ksize_input = 3};
constexpr Rules kFirstOfVolumes{.rank = 5, .across_channels = kVolumesAcrossChannels};
constexpr Rules kSecondOfVolumes{
    .rank = 5,
    .strides_name = "strides",
    .across_channels = "MaxPooling3dGradGrad is not yet supported on the depth dimension."};

}  // namespace

std::vector<Offer> max_gradient_offers() {
  using Gradient = MaxPoolGradient;
  constexpr Op first = Op::max_pool_grad;
  constexpr Op second = Op::max_pool_grad_grad;
  const std::vector<Type> floats = short_floating_types();
  return {
      {"MaxPoolGrad", create<Gradient, first, &kFirst>, real_types()},
      {"MaxPoolGradV2", create<Gradient, first, &kEitherV2>, real_types()},
      {"MaxPool3DGrad", create<Gradient, first, &kFirstOfVolumes>, floats, "TInput"},
      {"MaxPoolGradGrad", create<Gradient, second, &kSecond>, real_types()},
      {"MaxPoolGradGradV2", create<Gradient, second, &kEitherV2>, real_types()},
      {"MaxPool3DGradGrad", create<Gradient, second, &kSecondOfVolumes>, floats},
      // For any TInput, or oneDNN's kernel could be given the forward op's empty workspace.
      {"_MklNativeMaxPoolGrad", create<Gradient, first, &kOnednnPlanes>, floats},
      {"_MklNativeMaxPool3DGrad", create<Gradient, first, &kOnednnVolumes>, floats},
  };
}

}  // namespace poolkit::tensorflow
