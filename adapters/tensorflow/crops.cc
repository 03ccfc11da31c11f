// CropAndResize and its two gradients.

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

// TensorFlow's crops and their gradients are float32 whatever the image is. poolkit's are too,
// except for a float64 image.
class CropGradient {
 public:
  CropGradient(const ConstTensorView& dy, DType image) : original_(dy) {
    if (image != DType::float64) return;
    wide_ = checked(Tensor::allocate(image, dy.shape));
    std::copy_n(static_cast<const float*>(dy.data), wide_->size(), wide_->data<double>());
  }

  ConstTensorView view() const { return wide_ ? ConstTensorView(*wide_) : original_; }

 private:
  ConstTensorView original_;
  std::optional<Tensor> wide_;
};

// As `run`, for a plan that gives float32 or float64.
void run_to_float32(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
                    const TensorView& output) {
  if (plan.problem().dtype != DType::float64) return run(plan, inputs, {output});
  Tensor wide = checked(Tensor::allocate(DType::float64, output.shape));
  run(plan, inputs, {wide});
  std::ranges::transform(std::span(wide.data<double>(), wide.size()),
                         static_cast<float*>(output.data),
                         [](double value) { return static_cast<float>(value); });
}

void require_image(const Shape& shape) {
  require(shape.size() == 4, "input image must be 4-D", shape);
  require(shape[1] > 0 && shape[2] > 0, "image dimensions must be positive");
}

void require_gradient(const Shape& shape) {
  require(shape.size() == 4, "grads image must be 4-D", shape);
  require(shape[1] > 0 && shape[2] > 0, "grads dimensions must be positive");
}

class Boxes {
 public:
  Boxes(ConstTensorView corners, ConstTensorView images)
      : corners_(std::move(corners)), images_(std::move(images)) {
    if (element_count(corners_.shape) == 0 && element_count(images_.shape) == 0) {
      corners_.shape = {0, 4};
      images_.shape = {0};
    }
    require(corners_.shape.size() == 2, "boxes must be 2-D", corners_.shape);
    require(corners_.shape[1] == 4, "boxes must have 4 columns");
    require(images_.shape.size() == 1, "box_index must be 1-D", images_.shape);
    require(images_.shape[0] == count(), "box_index has incompatible shape");
  }

  int64_t count() const { return corners_.shape[0]; }
  const ConstTensorView& corners() const { return corners_; }
  const ConstTensorView& images() const { return images_; }

  void require_one_for_each(const ConstTensorView& gradient) const {
    require(gradient.shape[0] == count(), "boxes and grads have incompatible shape");
  }

  // poolkit would report these in other classes of error, and not if the result is empty.
  void check_values(int64_t batch) const {
    for (const int32_t image : std::span(static_cast<const int32_t*>(images_.data), count())) {
      if (image >= 0 && image < batch) continue;
      refuse(Code::out_of_range, "box_index has values outside [0, batch_size)");
    }
    const std::span corners(static_cast<const float*>(corners_.data), 4 * count());
    require(std::ranges::all_of(corners, [](float value) { return std::isfinite(value); }),
            "Boxes contains at least one element that is not finite");
  }

 private:
  ConstTensorView corners_;
  ConstTensorView images_;
};

class CropKernel : public Kernel {
 public:
  CropKernel(const Attributes& attributes, Op op) : op_(op) {
    if (attributes.string("method") == "nearest") options_.method = CropMethod::nearest;
    if (op == Op::crop_and_resize) {
      options_.extrapolation_value = attributes.real("extrapolation_value");
    }
  }

 protected:
  Plan plan_crops(const Shape& image, DType dtype, const Boxes& boxes, PerAxis crop_size) const {
    boxes.check_values(image[0]);
    CropOptions options = options_;
    options.crop_size = std::move(crop_size);
    return plan_for({op_, image, dtype, std::move(options), boxes.corners().shape});
  }

 private:
  Op op_;
  CropOptions options_{.layout = "NHWC"};
};

class Crops final : public CropKernel {
 public:
  using CropKernel::CropKernel;

  void compute(const Call& call) const override {
    const ConstTensorView image = call.input(0);
    const ConstTensorView corners = call.input(1);
    const ConstTensorView images = call.input(2);
    const ConstTensorView size = call.input(3);
    require_image(image.shape);
    require(corners.shape.size() == 2, "boxes must be 2-D, got: ", corners.shape);
    require(images.shape.size() == 1, "box_indices must be rank 1 but is shape ", images.shape);
    const Boxes boxes(corners, images);
    require(size.shape.size() == 1, "crop_size must be 1-D", size.shape);
    require(size.shape[0] == 2, "crop_size must have two elements", size.shape);
    const PerAxis crop_size = values_in(size);
    require(crop_size[0] > 0 && crop_size[1] > 0, "crop dimensions must be positive");
    const Shape shape = checked_shape({boxes.count(), crop_size[0], crop_size[1], image.shape[3]});
    const Plan plan = plan_crops(image.shape, image.dtype, boxes, crop_size);
    run_to_float32(plan, {image, boxes.corners(), boxes.images()}, call.allocate(0, shape));
  }
};

class ImageGradient final : public CropKernel {
 public:
  using CropKernel::CropKernel;

  void compute(const Call& call) const override {
    const ConstTensorView dy = call.input(0);
    const ConstTensorView size = call.input(3);
    require_gradient(dy.shape);
    const Boxes boxes(call.input(1), call.input(2));
    boxes.require_one_for_each(dy);
    require(size.shape.size() == 1, "image_size must be 1-D", size.shape);
    require(size.shape[0] == 4, "image_size must have 4 elements", size.shape);
    const Shape shape = values_in(size);
    require_image(shape);
    require(dy.shape[3] == shape[3], "image_size and grads are incompatible");
    const DType dtype = call.output_dtype(0);
    const Plan plan = plan_crops(checked_shape(shape), dtype, boxes, {dy.shape[1], dy.shape[2]});
    const TensorView dx = call.allocate(0, shape);
    run(plan, {CropGradient(dy, dtype).view(), boxes.corners(), boxes.images()}, {dx});
  }
};

class BoxGradient final : public CropKernel {
 public:
  using CropKernel::CropKernel;

  void compute(const Call& call) const override {
    const ConstTensorView dy = call.input(0);
    const ConstTensorView image = call.input(1);
    require_gradient(dy.shape);
    require_image(image.shape);
    require(image.shape[3] == dy.shape[3], "image, grads depth differ");
    const Boxes boxes(call.input(2), call.input(3));
    boxes.require_one_for_each(dy);
    const Plan plan = plan_crops(image.shape, image.dtype, boxes, {dy.shape[1], dy.shape[2]});
    run_to_float32(plan,
                   {image, CropGradient(dy, image.dtype).view(), boxes.corners(), boxes.images()},
                   call.allocate(0, plan.output_shape()));
  }
};

}  // namespace

// float16 stays with stock. poolkit would round its crops to float16, and converting the whole
// image to avoid that takes far longer than a few crops do.
std::vector<Offer> crop_offers() {
  const std::vector<Type> floats{Type::float32, Type::float64};
  const std::vector<Type> images{Type::float32, Type::float64, Type::int8,  Type::int16,
                                 Type::int32,   Type::int64,   Type::uint8, Type::uint16};
  return {
      {"CropAndResize", create<Crops, Op::crop_and_resize>, images},
      {"CropAndResizeGradImage", create<ImageGradient, Op::crop_and_resize_grad_image>, floats},
      {"CropAndResizeGradBoxes", create<BoxGradient, Op::crop_and_resize_grad_boxes>, images},
  };
}

}  // namespace poolkit::tensorflow
