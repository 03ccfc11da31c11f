// Any graph. Rewrites must not change its results, which must have the shapes that were inferred.

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "choices.h"
#include "support/check.h"
#include "support/graphs.h"

// Valid arguments can ask for any size. The library is told that there is no memory for large ones.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_posix_memalign(void** memory, size_t alignment, size_t bytes);
extern "C" int __wrap_posix_memalign(void** memory, size_t alignment, size_t bytes) {
  return bytes > 128 << 10 ? ENOMEM : __real_posix_memalign(memory, alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace poolkit::testing {
namespace {

constexpr int kMaxNodes = 16;

class ChosenGraph {
 public:
  explicit ChosenGraph(Choices& choices) : choices_(choices) {
    keep(source({2, 4, 4, 4}, DType::float32));
    for (int count = 0; count < kMaxNodes && !choices.is_spent(); ++count) {
      keep(grow());
      if (choices.one_in(8)) fetches.push_back(values_.back());
    }
    fetches.push_back(values_.back());
  }

  Graph graph;
  Feeding feeds;
  std::vector<Input> fetches;

 private:
  void keep(const Input& value) {
    if (value.ok()) return values_.push_back(value);
    const Status& status = value.status();
    EXPECT_TRUE(status.code() == StatusCode::out_of_memory || !status.argument().empty())
        << status.message();
  }

  // Usually the latest.
  Input any() { return values_.rbegin()[choices_.one_in(2) ? choices_.below(values_.size()) : 0]; }

  Input source(Shape shape, DType dtype, Values values = {0, 1, 1, 3, 2, 0, 5}) {
    double elements = 1;
    for (const int64_t extent : shape) elements *= extent > 0 ? static_cast<double>(extent) : 1;
    const bool can_fill = elements <= 1000 && size_of(dtype) > 0 &&
                          std::ranges::none_of(shape, [](int64_t extent) { return extent < 0; }) &&
                          shape.size() <= kMaxRank;
    if (!can_fill) return graph.zeros(dtype, shape);
    const Literal literal{shape, std::move(values), dtype};
    if (choices_.one_in(4)) return constant(graph, literal);
    for (int64_t& extent : shape) extent = choices_.one_in(3) ? kAny : extent;
    return feeds.emplace_back(graph.placeholder(dtype, shape), literal).first;
  }

  PerAxis signed_list(size_t length) {
    PerAxis values = choices_.list(length);
    for (int64_t& value : values) {
      if (choices_.one_in(2)) value = choices_.one_in(2) ? ~value : choices_.below(3);
    }
    return values;
  }

  NodeOptions node(std::initializer_list<const char*> lists = {"window"}) {
    NodeOptions options;
    if (!choices_.one_in(4)) return options;
    options.name = choices_.pick({"", "", "", "a", "a:1", "max_pool", "max_pool_1", "\"\n"});
    options.scope = choices_.pick({"", "", "gradients"});
    options.check = choices_.one_in(2);
    if (choices_.one_in(2)) return options;
    const char* name = choices_.pick(lists);
    const PerAxis list = choices_.list(choices_.pick({1, 2, 4, 0}));
    const Input given = choices_.one_in(4) ? any()
                                           : source({std::ssize(list)}, DType::int64,
                                                    Values(list.begin(), list.end()));
    options.arguments.emplace_back(name, given);
    return options;
  }

  Input add_any_op(const Input& x) {
    const Op op = choices_.op();
    Options options = choices_.options(op, x->shape().size());
    if (auto* filter = std::get_if<WindowFilterOptions>(&options)) {
      // A border would give a wide window millions of elements, however small x is.
      for (int64_t& window : filter->window) window = std::min<int64_t>(window, 4);
    }
    std::vector<Input> inputs{x};
    for (int count = choices_.pick({0, 0, 1, 1, 2, 3}); count > 0; --count) inputs.push_back(any());
    if (other_input_of(op) == "boxes") {
      const int64_t boxes = choices_.integer();
      inputs.push_back(source({boxes, 4}, DType::float32, {0, 0.25, choices_.real(), 1, 3}));
      inputs.push_back(source(choices_.one_in(2) ? Shape() : Shape{boxes}, DType::int32, {0}));
    }
    const auto outputs = add_op(
        op, inputs, options,
        node({"window", "strides", "dilation", "output_size", "crop_size", "base_dilation"}));
    if (outputs.ok() && outputs->size() > 1) keep(outputs->back());
    return output_of(outputs);
  }

  // What the rewrites look for.
  Input pool_of_stride_one(const Input& x) {
    Options options = choices_.options(Op::max_pool, x->shape().size());
    auto& pool = std::get<PoolOptions>(options);
    pool.strides = {1};
    if (!choices_.one_in(4)) pool.padding = Padding::same();
    return max_pool(x, pool);
  }

  Input pool_and_gradient(const Input& x) {
    const Op op =
        choices_.pick({Op::max_pool, Op::min_pool, Op::adaptive_max_pool, Op::global_max_pool});
    const Input y = output_of(add_op(op, {x}, choices_.options(op, x->shape().size())));
    return output_of(gradients({y}, {x}, {y}));
  }

  Input peaks(const Input& x) {
    const Input found = equal(pool_of_stride_one(x), x);
    if (choices_.one_in(2)) return where(found);
    return where(logical_and(found, greater(x, source({}, x->dtype()))));
  }

  Input shuffled(const Input& x) {
    PerAxis axes(x->shape().size());
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t& axis : axes) std::swap(axis, axes[choices_.below(std::ssize(axes))]);
    return transpose(x, choices_.one_in(16) ? signed_list(axes.size()) : axes);
  }

  Input grow() {
    const Input x = any();
    const size_t length = choices_.below(5);
    switch (choices_.below(16)) {
      case 0: {
        const DType dtype = choices_.dtype();
        return source(choices_.one_in(2) ? x->shape() : choices_.list(length), dtype);
      }
      case 1: return pool_of_stride_one(x);
      case 2: return peaks(x);
      case 3: return shuffled(x);
      case 4: {
        const ReshapeOptions options{signed_list(length), choices_.one_in(2)};
        return reshape(x, options, node({"shape"}));
      }
      case 5: {
        const SliceOptions options{signed_list(length), signed_list(length),
                                   signed_list(choices_.one_in(2) ? length : 0),
                                   signed_list(choices_.one_in(2) ? length : 0)};
        return slice(x, options, node({"starts", "stops", "steps", "axes"}));
      }
      case 6: {
        const Input other = any();
        return concat({x, other}, signed_list(1)[0]);
      }
      case 7: return cast(x, choices_.dtype());
      case 8: return choices_.one_in(2) ? shape_of(x) : stop_gradient(x);
      case 9: return x->shape().empty() ? x : with_late_extent(x);
      case 10: return pool_and_gradient(x);
      case 11: return output_of(gradients({x}, {choices_.one_in(2) ? any() : values_[0]}));
      default: return add_any_op(x);
    }
  }

  Choices& choices_;
  std::vector<Input> values_;
};

bool fits(int64_t inferred, int64_t found) { return inferred == kAny || inferred == found; }

void check(Choices& choices) {
  const ChosenGraph made(choices);
  const Session plain = session_of(made.graph, {.inter_op_threads = 1, .rewrite = false});
  const Session session = session_of(made.graph, {.inter_op_threads = 2});
  const auto explanation = session.explain(made.fetches);
  SCOPED_TRACE(explanation.ok() ? to_string(*explanation) : explanation.status().message());
  const auto expected = try_run(plain, made.fetches, made.feeds);
  const auto actual = try_run(session, made.fetches, made.feeds);
  if (actual.status().code() == StatusCode::out_of_memory) return;
  // A rewrite may spare a run the node that fails.
  EXPECT_TRUE(actual.ok() || !expected.ok()) << actual.status().message();
  if (!actual.ok()) {
    EXPECT_NE(actual.status().node(), "") << actual.status().message();
    return;
  }
  if (expected.ok()) {
    EXPECT_EQ(*actual, *expected);
  }
  for (size_t i = 0; i < actual->size(); ++i) {
    EXPECT_EQ(made.fetches[i]->dtype(), (*actual)[i].dtype);
    EXPECT_TRUE(std::ranges::equal(made.fetches[i]->shape(), (*actual)[i].shape, fits));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
  Choices choices({bytes, count});
  check(choices);
  return 0;
}

}  // namespace poolkit::testing
