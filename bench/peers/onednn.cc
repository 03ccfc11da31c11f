// oneDNN behind a C interface, for peers/onednn.py. Builds against versions 2 and 3.

#include <cstdint>
#include <exception>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>
#include <vector>

namespace {

using dnnl::memory;

struct Step {
  dnnl::primitive primitive;
  std::unordered_map<int, memory> arguments;
};

struct Runner {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::vector<Step> steps;
};

struct Strided {
  int64_t rank;
  const int64_t* shape;
  const int64_t* strides;
  void* data;
  int64_t element_bytes;  // 1 for uint8, 4 for float32.

  memory on(const dnnl::engine& engine) const {
    const auto type = element_bytes == 1 ? memory::data_type::u8 : memory::data_type::f32;
    const memory::desc description(memory::dims(shape, shape + rank), type,
                                   memory::dims(strides, strides + rank));
    return {description, engine, data};
  }
};

struct Pooling {
  int64_t averages;
  const int64_t* window;
  const int64_t* strides;
  const int64_t* padding;
};

// The forward op, and then its gradient unless `dx` has null data.
void prepare_pooling(Runner& runner, const Pooling& pooling, const Strided& x, const Strided& y,
                     const Strided& dy, const Strided& dx) {
  const dnnl::engine& engine = runner.engine;
  const auto per_axis = [&](const int64_t* values) {
    return memory::dims(values, values + x.rank - 2);
  };
  const memory::dims window = per_axis(pooling.window);
  const memory::dims strides = per_axis(pooling.strides);
  const memory::dims padding = per_axis(pooling.padding);
  const bool backward = dx.data != nullptr;
  const auto kind =
      backward ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
  const auto algorithm = pooling.averages != 0 ? dnnl::algorithm::pooling_avg_exclude_padding
                                               : dnnl::algorithm::pooling_max;
  const memory::desc large = x.on(engine).get_desc();
  const memory::desc small = y.on(engine).get_desc();
#if DNNL_VERSION_MAJOR >= 3
  const memory::dims undilated(window.size(), 0);
  const dnnl::pooling_forward::primitive_desc forward(engine, kind, algorithm, large, small,
                                                      strides, window, undilated, padding, padding);
#else
  const dnnl::pooling_forward::primitive_desc forward(
      {kind, algorithm, large, small, strides, window, padding, padding}, engine);
#endif
  runner.steps = {{dnnl::pooling_forward(forward),
                   {{DNNL_ARG_SRC, x.on(engine)}, {DNNL_ARG_DST, y.on(engine)}}}};
  if (!backward) return;

  // The backward op gets the argmax positions that the forward one saved.
  const memory workspace(forward.workspace_desc(), engine);
  runner.steps.front().arguments.emplace(DNNL_ARG_WORKSPACE, workspace);
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::pooling_backward::primitive_desc description(
      engine, algorithm, large, small, strides, window, undilated, padding, padding, forward);
#else
  const dnnl::pooling_backward::primitive_desc description(
      {algorithm, large, small, strides, window, padding, padding}, engine, forward);
#endif
  runner.steps.push_back({dnnl::pooling_backward(description),
                          {{DNNL_ARG_DIFF_DST, dy.on(engine)},
                           {DNNL_ARG_DIFF_SRC, dx.on(engine)},
                           {DNNL_ARG_WORKSPACE, workspace}}});
}

// Null if oneDNN cannot do it.
template <class Prepare>
Runner* create(const Prepare& prepare) {
  try {
    auto runner = std::make_unique<Runner>();
    prepare(*runner);
    return runner.release();
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

void* onednn_pooling(const void* pooling, const void* x, const void* y, const void* dy,
                     const void* dx) {
  return create([&](Runner& runner) {
    prepare_pooling(runner, *static_cast<const Pooling*>(pooling), *static_cast<const Strided*>(x),
                    *static_cast<const Strided*>(y), *static_cast<const Strided*>(dy),
                    *static_cast<const Strided*>(dx));
  });
}

void* onednn_reorder(const void* source, const void* target) {
  return create([&](Runner& runner) {
    const memory from = static_cast<const Strided*>(source)->on(runner.engine);
    const memory to = static_cast<const Strided*>(target)->on(runner.engine);
    runner.steps = {{dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}}};
  });
}

// Runs the steps from `first` on.
void onednn_run(void* handle, int first) {
  auto& runner = *static_cast<Runner*>(handle);
  for (auto step = runner.steps.begin() + first; step != runner.steps.end(); ++step) {
    step->primitive.execute(runner.stream, step->arguments);
  }
  runner.stream.wait();
}

void onednn_free(void* handle) { delete static_cast<Runner*>(handle); }

int onednn_version() { return dnnl::version()->major * 100 + dnnl::version()->minor; }

#pragma GCC visibility pop
}
