#include "inputs.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include "ops/op_table.h"

namespace poolkit {
namespace {

// The product of the extents of the axes that `layout` names with one of `letters`.
int64_t elements_along(const Shape& shape, std::string_view layout, std::string_view letters) {
  int64_t elements = 1;
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    const auto letter = static_cast<char>(std::toupper(layout[axis]));
    if (letters.find(letter) != std::string_view::npos) elements *= shape[axis];
  }
  return elements;
}

// Boxes inside the image, with sides of up to 40% of its own.
Tensor random_boxes(const Problem& problem) {
  std::array<double, 2> scale{1, 1};
  if (const auto* options = std::get_if<RoiAlignOptions>(&problem.options)) {
    scale = {static_cast<double>(elements_along(problem.shape, options->layout, "W")) /
                 options->spatial_scale,
             static_cast<double>(elements_along(problem.shape, options->layout, "H")) /
                 options->spatial_scale};
  }
  Tensor boxes = Tensor::allocate(DType::float32, problem.other_shape).value();
  std::minstd_rand random(1);  // NOLINT(cert-msc*)
  std::uniform_real_distribution<double> uniform;
  for (int64_t box = 0; box < problem.other_shape[0]; ++box) {
    for (int axis = 0; axis < 2; ++axis) {
      const double side = 0.4 * uniform(random);
      const double start = (1 - side) * uniform(random);
      float* ends = boxes.data<float>() + 4 * box + axis;
      ends[0] = static_cast<float>(start * scale[axis]);
      ends[2] = static_cast<float>((start + side) * scale[axis]);
    }
  }
  return boxes;
}

// The number of things that the problem's indices choose from.
int64_t index_limit(const Plan& plan) {
  const Problem& problem = plan.problem();
  if (const auto* options = std::get_if<GatherOptions>(&problem.options)) {
    const auto rank = static_cast<int64_t>(problem.shape.size());
    return problem.shape[(options->axis + rank) % rank];
  }
  if (const auto* options = std::get_if<UnpoolOptions>(&problem.options)) {
    return elements_along(plan.forward_shape(), options->layout, "DHWL");
  }
  const auto* crop = std::get_if<CropOptions>(&problem.options);
  return elements_along(
      problem.shape,
      crop != nullptr ? crop->layout : std::get<RoiAlignOptions>(problem.options).layout, "N");
}

// Rising evenly from 0 to below `limit`, and again if there are more than that.
Tensor evenly_spaced_indices(const Shape& shape, int64_t limit) {
  Tensor indices = Tensor::allocate(DType::int64, shape).value();
  const int64_t spacing = std::max<int64_t>(limit / std::max<int64_t>(indices.size(), 1), 1);
  for (int64_t i = 0; i < indices.size(); ++i) {
    indices.data<int64_t>()[i] = i * spacing % std::max<int64_t>(limit, 1);
  }
  return indices;
}

InputRole role_of(const Plan& plan, const TensorDescription& input) {
  return std::ranges::find(row_of(plan.problem().op).inputs, input.name, &OpInput::name)->role;
}

}  // namespace

Tensor random_tensor(DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::allocate(dtype, shape).value();
  std::minstd_rand random(1);  // NOLINT(cert-msc*): runs should be comparable.
  std::vector<uint8_t> pattern(65521);
  for (uint8_t& byte : pattern)
    byte = dtype == DType::boolean ? random() % 2 : 0x30 + random() % 0x10;
  const auto bytes = static_cast<size_t>(tensor.size() * size_of(dtype));
  for (size_t done = 0; done < bytes; done += pattern.size()) {
    std::memcpy(tensor.data<uint8_t>() + done, pattern.data(),
                std::min(pattern.size(), bytes - done));
  }
  return tensor;
}

bool is_data(const Plan& plan, const TensorDescription& input) {
  const InputRole role = role_of(plan, input);
  return role == InputRole::data || role == InputRole::data_or_shape;
}

Tensor input_for(const Plan& plan, const TensorDescription& input) {
  const InputRole role = role_of(plan, input);
  if (role == InputRole::boxes) return random_boxes(plan.problem());
  if (role == InputRole::indices) return evenly_spaced_indices(input.shape, index_limit(plan));
  return random_tensor(input.dtype, input.shape);
}

}  // namespace poolkit
