// crop_and_resize, roi_align and their gradients, on the sample engine.

#include <algorithm>
#include <cmath>
#include <string>

#include "core/errors.h"
#include "core/geometry/sample_geometry.h"
#include "core/threads/interrupt.h"
#include "core/types.h"
#include "cpu/base/stop.h"
#include "cpu/sample/sample.h"
#include "cuda/engines.h"
#include "ops/bounds_check.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

using cpu::SampleBox;

cpu::SampleTensor tensor_of(const Operand& operand) {
  return {{operand.data, operand.dtype, operand.end}, operand.strides};
}

template <class Real>
void read_coordinates(const Operand& boxes, int64_t box, SampleBox& copy) {
  static_assert(kBoxCoordinates == cpu::kChannelGroup);
  std::array<Real, kBoxCoordinates> values{};
  auto* bytes = reinterpret_cast<std::byte*>(values.data());
  cpu::pack_pixels({tensor_of(boxes).pointer, box * boxes.strides[0], 0, 0, boxes.strides[1]},
                   {{bytes, cpu::work_type(boxes.dtype), bytes + sizeof values}}, {{0, 1}, {0, 1}},
                   kBoxCoordinates);
  std::ranges::copy(values, copy.coordinates.begin());
}

using Coordinates = std::array<double, kBoxCoordinates>;

bool is_finite(double value) { return std::isfinite(value); }

bool is_usable(const SampleGeometry& geometry, int64_t image, const Coordinates& coordinates) {
  return image >= 0 && image < geometry.images() && std::ranges::all_of(coordinates, is_finite);
}

// The error for a box that is not usable.
Status box_error(const Operand& indices, const SampleGeometry& geometry, int64_t number,
                 int64_t image, const Coordinates& coordinates) {
  const auto non_finite = std::ranges::find_if_not(coordinates, is_finite);
  if (image < 0 || image >= geometry.images() || non_finite == coordinates.end()) {
    return out_of_range_error(indices, number, image, 0, geometry.images());
  }
  return invalid({"boxes"}, "at [" + std::to_string(number) + "] must be finite but has " +
                                (std::isnan(*non_finite) ? "nan" : number_text(*non_finite)));
}

// Checks the copies, since another thread might change the originals.
Result<std::vector<SampleBox>> read_boxes(const Operand& boxes, const Operand& indices,
                                          const SampleGeometry& geometry, const Span& batch,
                                          bool check) {
  std::vector<SampleBox> copies;
  copies.reserve(batch.size());
  const auto read =
      boxes.dtype == DType::float64 ? read_coordinates<double> : read_coordinates<float>;
  cpu::StopPoller poller;
  for (int64_t number = batch.begin; number < batch.end; ++number) {
    if (poller.stops_after(1)) return check_interrupt();
    SampleBox& box = copies.emplace_back();
    box.number = number;
    box.image = index_at(indices, number * indices.strides[0]);
    read(boxes, number, box);
    if (is_usable(geometry, box.image, box.coordinates)) continue;
    if (check) return box_error(indices, geometry, number, box.image, box.coordinates);
    box.image = SampleBox::kSkipped;
  }
  return cpu::placed_boxes(geometry, std::move(copies));
}

class BoxPlan final : public Plan::Implementation {
 public:
  BoxPlan(const Problem& problem, SampleGeometry geometry, const Override& override)
      : Implementation(problem, override),
        geometry_(std::move(geometry)),
        kind_(row_of(problem.op).computes.sample),
        indices_shape_{geometry_.boxes()} {}

  const Shape& output_shape() const override {
    if (kind_ == SampleKind::forward) return geometry_.output_shape();
    return kind_ == SampleKind::image_grad ? geometry_.input_shape() : problem().other_shape;
  }

  const Shape& forward_shape() const override { return geometry_.output_shape(); }

  std::string_view kernel() const override {
    if (element_count(output_shape()) == 0) return "none";
    const cpu::SampleTensor image{.strides = row_major_strides(geometry_.input_shape())};
    const cpu::SampleTensor crops{.strides = row_major_strides(geometry_.output_shape())};
    const auto* chosen = cpu::choose_kernel({geometry_, kind_, image, crops, image}, override());
    return chosen != nullptr ? chosen->name : "none";
  }

  Signature signature(size_t inputs) const override {
    const DType dtype = geometry_.output_dtype();
    const DType real = cpu::work_type(dtype);
    const bool of_boxes = kind_ == SampleKind::boxes_grad;
    const InputType x{geometry_.input_shape(), geometry_.dtype()};
    const InputType dy{forward_shape(), dtype};
    const InputType boxes{problem().other_shape, real};
    const InputType indices{indices_shape_};
    Signature result{.inputs = takes_x() && row().is_gradient()
                                   ? input_parameters(inputs, {x, dy, boxes, indices})
                                   : input_parameters(inputs, {takes_x() ? x : dy, boxes, indices}),
                     .model = of_boxes ? -1 : 0};
    result.outputs.push_back({"out", &output_shape(), of_boxes ? real : dtype});
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool check) const override {
    cpu::SampleProblem lowered{geometry_, kind_};
    if (takes_x()) lowered.x = tensor_of(inputs[0]);
    lowered.y = tensor_of(crops_among(inputs, outputs));
    if (kind_ != SampleKind::forward) lowered.gradient = tensor_of(outputs[0]);
    // The image's gradient is written even if there are no boxes.
    Span batch;
    do {
      batch = {batch.end,
               batch.end + std::min(geometry_.boxes() - batch.end, cpu::boxes_per_batch(kind_))};
      auto boxes = read_boxes(inputs[inputs.size() - 2], inputs.back(), geometry_, batch, check);
      const cpu::SampleKernel* chosen = cpu::choose_kernel(
          lowered, override(), boxes.ok() ? boxes.value() : std::span<const SampleBox>());
      if (chosen == nullptr) return unsupported({"kernel"}, "cannot do this problem");
      if (batch.begin == 0) log_problem(problem(), "kernel", chosen->name);
      if (!boxes.ok()) return std::move(boxes).status();
      POOLKIT_RETURN_IF_ERROR(
          cpu::run_samples(lowered, *chosen, std::move(boxes).value(), override(), executor));
    } while (batch.end < geometry_.boxes());
    return {};
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool check) const override {
    const Operand& indices = inputs.back();
    cuda::SampleTensors tensors{.boxes = strided_data(inputs[inputs.size() - 2]),
                                .box_indices = strided_data(indices)};
    if (takes_x()) tensors.x = strided_data(inputs[0]);
    tensors.y = strided_data(crops_among(inputs, outputs));
    if (kind_ != SampleKind::forward) tensors.gradient = strided_data(outputs[0]);
    POOLKIT_RETURN_IF_ERROR(cuda::sample(context, geometry_, kind_, tensors));
    if (!check) return {};
    const auto found = cuda::find_bad_box(context, geometry_, tensors);
    if (!found.ok()) return found.status();
    if (!found->has_value()) return {};
    const cuda::BadBox& box = **found;
    return box_error(indices, geometry_, box.number, box.image, box.coordinates);
  }

 private:
  bool takes_x() const { return !row().has(kTakesInputShape); }

  // The operand with the shape of the crops: y or dy.
  const Operand& crops_among(const Operands& inputs, const Operands& outputs) const {
    return kind_ == SampleKind::forward ? outputs[0] : inputs[takes_x() ? 1 : 0];
  }

  SampleGeometry geometry_;
  SampleKind kind_;
  Shape indices_shape_;
};

PlanResult plan_boxes(const Problem& problem, const Override& override) {
  const auto create = [&](const auto& options) {
    return SampleGeometry::create(problem.shape, problem.dtype, problem.other_shape, options);
  };
  const auto* crop = std::get_if<CropOptions>(&problem.options);
  auto geometry =
      crop != nullptr ? create(*crop) : create(std::get<RoiAlignOptions>(problem.options));
  if (!geometry.ok()) return std::move(geometry).status();

  const bool integers =
      crop != nullptr && row_of(problem.op).computes.sample != SampleKind::image_grad;
  if (!is_floating(problem.dtype) && !(integers && is_integer(problem.dtype))) {
    return unsupported({"dtype"},
                       "must be " +
                           std::string(integers ? "a floating or integer type" : kFloatingTypes) +
                           " but is " + std::string(name_of(problem.dtype)));
  }
  return {std::make_shared<const BoxPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> box_cpu_kernels(Op /*op*/) {
  std::vector<std::string_view> names;
  for (const cpu::SampleKernel& kernel : cpu::sample_kernels()) names.push_back(kernel.name);
  return names;
}

}  // namespace

const Family kBoxFamily{plan_boxes, box_cpu_kernels, cuda::sample_kernel_names};

}  // namespace poolkit
