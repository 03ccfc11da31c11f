// MaxPoolWithArgmax and its gradients. TensorFlow's index counts the elements of a whole sample, or
// with `include_batch_in_index` of the whole tensor. poolkit's counts the elements of one plane.

#include <algorithm>
#include <limits>

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"
#include "tensorflow/window.h"

namespace poolkit::tensorflow {
namespace {

class ArgmaxKernel : public Kernel {
 public:
  ArgmaxKernel(const Attributes& attributes, const Rules* rules)
      : window_(attributes, *rules), includes_batch_(attributes.flag("include_batch_in_index")) {}

 protected:
  Pooling pooling_of(const Call& call, const Shape& input) const {
    return window_.apply(window_.options(call), input);
  }

  // A tensor as a matrix whose rows are what the indices count within.
  Shape as_rows(const Shape& shape) const {
    const int64_t count = element_count(shape);
    const int64_t rows = includes_batch_ ? 1 : shape[0];
    return {rows, count == 0 ? 0 : count / rows};
  }

  bool includes_batch() const { return includes_batch_; }

 private:
  Window window_;
  bool includes_batch_;
};

class PoolWithArgmax final : public ArgmaxKernel {
 public:
  using ArgmaxKernel::ArgmaxKernel;

  void compute(const Call& call) const override {
    ConstTensorView x = call.input(0);
    require(x.shape.size() == 4, "tensor_in must be 4-dimensional (2)");
    require(element_count(x.shape) > 0, "tensor_in must not be empty (2)");
    Pooling pooling = pooling_of(call, x.shape);
    PoolOptions& options = pooling.options;
    // The channels join the width, so that an index within a plane tells them apart.
    if (pooling.across_channels) {
      x.shape = {x.shape[0], x.shape[1], x.shape[2] * x.shape[3], 1};
      options.window = options.strides = {1, 1, options.window[3], 1};
    }
    options.return_indices = true;
    const Plan plan = plan_for({Op::max_pool, x.shape, x.dtype, std::move(options)});

    const bool narrow = call.output_dtype(1) == DType::int32;
    const int64_t last_index = as_rows(x.shape)[1] - 1;
    require(!narrow || last_index <= std::numeric_limits<int32_t>::max(),
            "Targmax must be int64 for indices up to ", last_index);
    TensorView y = call.allocate(0, pooling.output_shape);
    TensorView argmax = call.allocate(1, pooling.output_shape);
    y.shape = argmax.shape = plan.output_shape();
    if (narrow) {
      Tensor in_plane = checked(Tensor::allocate(DType::int64, y.shape));
      run(plan, {x}, {y, in_plane});
      encode<int32_t>(in_plane.data<int64_t>(), x.shape, argmax);
    } else {
      run(plan, {x}, {y, argmax});
      encode<int64_t>(static_cast<const int64_t*>(argmax.data), x.shape, argmax);
    }
  }

 private:
  // `in_plane` may be the memory of `argmax`.
  template <class Index>
  void encode(const int64_t* in_plane, const Shape& input, const TensorView& argmax) const {
    auto* indices = static_cast<Index*>(argmax.data);
    const int64_t channels = input[3];
    const int64_t windows = argmax.shape[1] * argmax.shape[2];
    for (int64_t sample = 0; sample < input[0]; ++sample) {
      const int64_t first = includes_batch() ? sample * input[1] * input[2] * channels : 0;
      for (int64_t window = 0; window < windows; ++window) {
        for (int64_t channel = 0; channel < channels; ++channel) {
          *indices++ = static_cast<Index>(first + *in_plane++ * channels + channel);
        }
      }
    }
  }
};

// With indices, a gradient needs its window only to share out the work. So the channels join the
// width, under any window that gives as many outputs, and the indices need no decoding. That window
// has only its two ends, because poolkit sums in float64 where many windows share an element.
class GradientWithArgmax final : public ArgmaxKernel {
 public:
  using ArgmaxKernel::ArgmaxKernel;

  void compute(const Call& call) const override {
    const ConstTensorView x = call.input(0);
    const ConstTensorView dy = call.input(1);
    const ConstTensorView argmax = call.input(2);
    const Pooling pooling = pooling_of(call, x.shape);
    require_shape("grad", dy, pooling.output_shape);
    require_shape("argmax", argmax, pooling.output_shape);
    const Margins rows = plan_for({Op::max_pool, x.shape, x.dtype, pooling.options}).padding()[1];
    const ConstTensorView wide_x = widened(x);
    const ConstTensorView wide_dy = widened(dy);
    const int64_t reach = wide_x.shape[2] - wide_dy.shape[2];
    PoolOptions options{.layout = includes_batch() ? "DHW" : "NHW",
                        .window = {1, pooling.options.window[1], reach > 0 ? 2 : 1},
                        .strides = {1, pooling.options.strides[1], 1},
                        .padding = Padding::per_axis({{}, rows, {}})};
    options.dilation = {1, 1, std::max<int64_t>(reach, 1)};
    const Plan plan = plan_for({Op::max_pool_grad, wide_x.shape, x.dtype, std::move(options)});
    run(plan, {wide_x, wide_dy, widened(argmax)}, {widened(call.allocate(0, x.shape))});
  }

 private:
  template <class View>
  static View widened(View tensor) {
    tensor.shape = {tensor.shape[0], tensor.shape[1], tensor.shape[2] * tensor.shape[3]};
    return tensor;
  }
};

class SecondGradientWithArgmax final : public ArgmaxKernel {
 public:
  using ArgmaxKernel::ArgmaxKernel;

  void compute(const Call& call) const override {
    const ConstTensorView x = call.input(0);
    const ConstTensorView ddx = call.input(1);
    const ConstTensorView argmax = call.input(2);
    const Shape pooled = pooling_of(call, x.shape).output_shape;
    require_shape("grad", ddx, x.shape);
    require_shape("argmax", argmax, pooled);
    const TensorView ddy = call.allocate(0, pooled);
    if (element_count(pooled) == 0) return;
    const Shape rows = as_rows(pooled);
    const Plan plan =
        plan_for({Op::gather, {as_rows(x.shape)[1]}, x.dtype, GatherOptions{}, {rows[1]}});
    for (int64_t row = 0; row < rows[0]; ++row) {
      run(plan, {row_of<const std::byte>(ddx, row), row_of<const std::byte>(argmax, row)},
          {row_of<std::byte>(ddy, row)});
    }
  }

 private:
  template <class Byte, class View>
  View row_of(const View& tensor, int64_t row) const {
    const int64_t length = as_rows(tensor.shape)[1];
    return {static_cast<Byte*>(tensor.data) + row * length * size_of(tensor.dtype),
            tensor.dtype,
            {length}};
  }
};

constexpr Rules kPool{.ksize_wording = KsizeWording::int32_value, .has_data_format = false};
constexpr Rules kGradient{.ksize_wording = KsizeWording::listed, .has_data_format = false};

}  // namespace

std::vector<Offer> argmax_offers() {
  return {
      {"MaxPoolWithArgmax", create<PoolWithArgmax, &kPool>, real_types()},
      {"MaxPoolGradWithArgmax", create<GradientWithArgmax, &kGradient>, real_types()},
      {"MaxPoolGradGradWithArgmax", create<SecondGradientWithArgmax, &kGradient>, real_types()},
  };
}

}  // namespace poolkit::tensorflow
