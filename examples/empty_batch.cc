// One graph holds a pool and a `where`. Pooling an empty batch leaves nothing behind that could
// break the `where`, on the CPU or on CUDA.

#include <poolkit/graph_ops.h>
#include <poolkit/session.h>

#include <iostream>
#include <vector>

namespace {

namespace pk = poolkit;
using pk::DType;
using pk::kUnknownExtent;

bool run_on(pk::Device device) {
  const float one = 1;
  pk::Graph graph;
  const auto x = graph.placeholder(DType::float32, {kUnknownExtent, 4, 4, 1}, {.name = "x"});
  const auto pooled = pk::max_pool(
      x, {.layout = "NHWC", .window = {2}, .strides = {1}, .padding = pk::Padding::same()});
  const auto y = graph.placeholder(DType::float32, {kUnknownExtent}, {.name = "y"});
  const auto found = pk::where(pk::equal(y, graph.constant({&one, DType::float32})));

  const auto session = pk::Session::create(graph, {.inter_op_threads = 1, .device = device});
  const auto run = [&](const pk::Input& fetch, const pk::Feed& feed) {
    auto results =
        session.ok() ? session->run({fetch}, {feed}, {.on_host = true}) : session.status();
    if (!results.ok()) std::cout << ' ' << results.status().message();
    return results;
  };
  const auto find_one = [&] {
    const std::vector<float> numbers{1, 2, 3, 4};
    const auto results = run(found, {y, {numbers.data(), DType::float32, {4}}});
    if (!results.ok() || results->front().shape() != pk::Shape{1, 1}) return false;
    const int64_t place = *results->front().data<int64_t>();
    std::cout << " [[" << place << "]]";
    return place == 0;
  };
  const auto pool = [&](int64_t batch) {
    const std::vector<float> images(batch * 16, 1);
    const pk::Shape shape{batch, 4, 4, 1};
    const auto results = run(pooled, {x, {images.data(), DType::float32, shape}});
    if (!results.ok()) return false;
    std::cout << " shape";
    for (const int64_t extent : results->front().shape()) std::cout << ' ' << extent;
    return results->front().shape() == shape;
  };

  std::cout << to_string(device) << ':';
  const bool is_right = find_one() && pool(1) && pool(0) && find_one();
  std::cout << '\n';
  return is_right;
}

}  // namespace

int main() {
  if (!run_on(pk::Device::cpu())) return 1;
  if (const pk::Status missing = pk::check_device(pk::Device::cuda()); !missing.ok()) {
    std::cout << "cuda: skipped (" << missing.message() << ")\n";
    return 0;
  }
  return run_on(pk::Device::cuda()) ? 0 : 1;
}
