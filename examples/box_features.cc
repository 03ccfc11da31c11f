// From scores to a feature for each surviving box: threshold, crop, convolve and pool. The number
// of boxes depends on the frame, and some frames have none.

#include <poolkit/graph_ops.h>
#include <poolkit/session.h>

#include <cmath>
#include <iostream>
#include <vector>

namespace {

namespace pk = poolkit;
using pk::DType;
using pk::kUnknownExtent;

constexpr int64_t kSide = 33;
constexpr int64_t kCrop = 9;

// Convolves NHW crops with Sobel's kernel for change along x, without padding.
pk::UserOp sobel() {
  const auto types = [](std::vector<pk::TensorType> inputs) {
    inputs[0].shape[1] -= 2;
    inputs[0].shape[2] -= 2;
    return inputs;
  };
  const auto compute = [](pk::NodeCall& call) -> pk::Status {
    const auto out = call.output();
    if (!out.ok()) return out.status();
    const pk::ConstTensorView& crops = call.inputs()[0];
    const int64_t width = crops.shape[2];
    auto* target = static_cast<float*>(out->data);
    for (int64_t box = 0; box < out->shape[0]; ++box) {
      for (int64_t y = 0; y < out->shape[1]; ++y) {
        const float* row =
            static_cast<const float*>(crops.data) + (box * crops.shape[1] + y) * width;
        const auto column = [&](int64_t x) {
          return row[x] + 2 * row[x + width] + row[x + 2 * width];
        };
        for (int64_t x = 0; x < out->shape[2]; ++x) *target++ = (column(x + 2) - column(x)) / 8;
      }
    }
    return {};
  };
  return {types, compute};
}

struct Frame {
  std::vector<float> scores;
  std::vector<float> slopes;
};

}  // namespace

int main() {
  const float threshold = 0.5F;
  const int32_t first_image = 0;
  // Their widths are 8, 16 and 32 pixels.
  const std::vector<float> corners{0, 0, 0.5F, 0.25F, 0.25F, 0.25F, 1, 0.75F, 0, 0, 1, 1};

  pk::Graph graph;
  const auto image = graph.placeholder(DType::float32, {1, kSide, kSide}, {.name = "image"});
  const auto scores = graph.placeholder(DType::float32, {kUnknownExtent}, {.name = "scores"});
  const auto candidates = graph.constant({corners.data(), DType::float32, {3, 4}});
  const auto kept = pk::where(pk::greater(scores, graph.constant({&threshold, DType::float32})));
  const auto boxes = pk::gather(candidates, pk::reshape(kept, {.shape = {-1}}));
  const auto crops = pk::crop_and_resize(image, boxes, graph.constant({&first_image, DType::int32}),
                                         {.layout = "NHW", .crop_size = {kCrop}});
  const auto edges = graph.user_node(sobel(), {crops}, {.name = "sobel"});
  const auto features = pk::global_avg_pool(pk::output_of(edges), {.layout = "NHW"});
  const auto session = pk::Session::create(graph);
  if (!session.ok()) return 1;

  // A ramp that rises by 1 a pixel, so a crop's slope is its box's width over its 8 steps.
  std::vector<float> pixels(kSide * kSide);
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = static_cast<float>(i % kSide);

  for (const Frame& frame : std::vector<Frame>{
           {{0.9F, 0.2F, 0.7F}, {1, 4}}, {{0.1F, 0.2F, 0.3F}, {}}, {{0.4F, 0.8F, 0.1F}, {2}}}) {
    const auto results =
        session->run({features}, {{image, {pixels.data(), DType::float32, {1, kSide, kSide}}},
                                  {scores, {frame.scores.data(), DType::float32, {3}}}});
    if (!results.ok()) {
      std::cerr << results.status().message() << '\n';
      return 1;
    }
    const pk::Tensor& slopes = results->front();
    if (slopes.size() != std::ssize(frame.slopes)) return 1;
    std::cout << "boxes: " << slopes.size() << ", slopes:";
    for (int64_t box = 0; box < slopes.size(); ++box) {
      std::cout << ' ' << slopes.data<float>()[box];
      if (std::abs(slopes.data<float>()[box] - frame.slopes[box]) > 1e-4F) return 1;
    }
    std::cout << '\n';
  }
  return 0;
}
