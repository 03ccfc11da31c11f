// Runs: feeds, results, errors, users' nodes, threads, the cache and memory.

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "poolkit/executor.h"
#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

class Sessions : public OnEachDevice {
 protected:
  Session open(SessionOptions options = {}) {
    options.device = device();
    return session_of(graph, options);
  }

  Graph graph;
  Input x = graph.placeholder(DType::float32, {kAny, 4, 4, 1}, {.name = "x"});
  const PoolOptions same{
      .layout = "NHWC", .window = {2}, .strides = {1}, .padding = Padding::same()};
  const Literal one_image = counting({1, 4, 4, 1});
};

INSTANTIATE_TEST_SUITE_P(, Sessions, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(Sessions, AnEmptyBatchDoesNotBreakALaterWhere) {
  const Input pooled = max_pool(x, same);
  const Input y = graph.placeholder(DType::float32, {kAny});
  const Input found = where(equal(y, constant(graph, {{}, {1}})));
  const Session session = open({.inter_op_threads = 1});
  const Feeding numbers{{y, {{4}, {1, 2, 3, 4}}}};
  const Literal first{{1, 1}, {0}, DType::int64};
  EXPECT_EQ(run_one(session, found, numbers), first);
  EXPECT_EQ(run_one(session, pooled, {{x, one_image}}).shape, (Shape{1, 4, 4, 1}));
  EXPECT_EQ(run_one(session, pooled, {{x, counting({0, 4, 4, 1})}}).shape, (Shape{0, 4, 4, 1}));
  EXPECT_EQ(run_one(session, found, numbers), first);
}

TEST_P(Sessions, ABadFeedNamesItsPlaceholder) {
  const Input y = max_pool(x, same);
  const Session session = open();
  const std::string start = "node 'x': placeholder: feed ";
  EXPECT_EQ(run_error(session, y), start + "of float32[?, 4, 4, 1] is missing");
  EXPECT_EQ(run_error(session, y, {{x, counting({1, 4, 4, 1}, DType::int32)}}),
            start + "must have dtype float32 but has dtype int32");
  EXPECT_EQ(run_error(session, y, {{x, counting({4, 4})}}),
            start + "must have shape [?, 4, 4, 1] but has shape [4, 4]");
  EXPECT_EQ(run_error(session, y, {{x, one_image}, {x, one_image}}), start + "was given twice");
  EXPECT_EQ(run_error(session, y, {{y, one_image}}),
            "node 'max_pool': max_pool: feed needs a placeholder");
  // These come with the program cached.
  EXPECT_EQ(run_error(session, y, {{x, one_image}}), "ok");
  const float element = 0;
  for (const ConstTensorView& view :
       {ConstTensorView{nullptr, DType::float32, one_image.shape},
        {&element, DType::float32, {kAny, 4, 4, 1}},
        {&element, DType::float32, one_image.shape, {0}},
        {&element, DType::float32, one_image.shape, {0, INT64_MAX, 0, 0}},
        {&element, DType::float32, one_image.shape, {0, 0, 0, 0}, Device::cuda(77)}}) {
    EXPECT_EQ(session.run({y}, {{x, view}}).status().node(), "x");
  }
}

TEST_P(Sessions, FeedsMayLieAnywhereAndResultsGoWhereAsked) {
  const Input y = max_pool(x, same);
  const Session session = open();
  const Values expected = run_one(session, y, {{x, one_image}}).values;
  TestTensor ragged(DType::float32, one_image.shape, one_image.values, {{2, 0, 3, 1}, true, 1});
  const Tensor resident = tensor(DType::float32, one_image.shape, one_image.values);
  for (const ConstTensorView& feed : {ConstTensorView(ragged), ConstTensorView(resident)}) {
    for (const bool on_host : {false, true}) {
      const auto results = session.run({y}, {{x, feed}}, {.on_host = on_host});
      ASSERT_EQ(results.status().message(), "ok");
      EXPECT_EQ(results->front().device(), on_host ? Device::cpu() : device());
      EXPECT_EQ(values_of(results->front()), expected);
    }
  }
}

TEST_P(Sessions, EachResultHasMemoryOfItsOwn) {
  const Input y = max_pool(x, same);
  const Input fixed = constant(graph, one_image);
  const Tensor feed = tensor(DType::float32, one_image.shape, one_image.values);
  const auto results = open().run({reshape(y, {{-1}}), y, y, x, fixed, fixed}, {{x, feed}});
  ASSERT_EQ(results.status().message(), "ok");
  std::set<const void*> addresses{feed.data()};
  for (const Tensor& result : *results) EXPECT_TRUE(addresses.insert(result.data()).second);
  EXPECT_EQ((*results)[0].shape(), Shape{16});
  EXPECT_EQ(values_of((*results)[0]), values_of((*results)[2]));
  EXPECT_EQ(values_of((*results)[3]), one_image.values);
}

TEST_P(Sessions, OnlyWhatIsFetchedIsComputedAndFed) {
  int calls = 0;
  const Input counted = copy_after([&] { ++calls; }, x);
  EXPECT_TRUE(max_pool(graph.placeholder(DType::float32, {1, 4, 4, 1}), same).ok());
  const Session session = open();
  EXPECT_EQ(run_one(session, shape_of(counted), {{x, one_image}}), list_of({1, 4, 4, 1}));
  EXPECT_EQ(calls, 0);
  run_all(session, {counted, max_pool(counted, same)}, {{x, one_image}});
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(run_all(session, {}).empty());

  const Input unfed = graph.placeholder(DType::float32, {3, 5});
  const Input indices = graph.placeholder(DType::int64, {kAny});
  EXPECT_EQ(run_one(session, shape_of(gather(unfed, indices)), {{indices, list_of({0, 1})}}),
            list_of({2, 5}));
}

TEST_P(Sessions, AnErrorInDataNamesItsNodeAndIsForgotten) {
  const Input indices = graph.placeholder(DType::int64, {1});
  const Input picked = gather(max_pool(x, same), indices, {}, {.name = "pick"});
  const Input skipping = gather(x, indices, {}, {.check = false});
  const Session session = open();
  const Feeding bad{{x, one_image}, {indices, list_of({1})}};
  const Status status = try_run(session, {picked}, bad).status();
  EXPECT_EQ(status.node(), "pick");
  EXPECT_EQ(status.op(), "gather");
  EXPECT_EQ(status.argument(), "indices");
  EXPECT_EQ(run_error(session, picked, {{x, one_image}, {indices, list_of({0})}}), "ok");
  EXPECT_EQ(run_one(session, skipping, bad).values, Values(16, 0));
}

TEST_P(Sessions, AnExceptionInAUsersNodeIsKeptAndForgotten) {
  bool fails = true;
  const auto maybe_throw = [&] {
    if (fails) throw std::out_of_range("no weights");
  };
  const std::vector<Input> fetches{copy_after([] {}, x),
                                   copy_after(maybe_throw, x, {.name = "conv"})};
  for (const int threads : {1, 3}) {
    const Session session = open({.inter_op_threads = threads});
    fails = true;
    const Status status = try_run(session, fetches, {{x, one_image}}).status();
    EXPECT_EQ(status.message(), "node 'conv': user_node: no weights");
    EXPECT_EQ(status.code(), StatusCode::callback_error);
    EXPECT_THROW(std::rethrow_exception(status.exception()), std::out_of_range);
    fails = false;
    EXPECT_EQ(run_all(session, fetches, {{x, one_image}})[1], one_image);
  }
}

TEST_P(Sessions, AUsersNodeMustGiveWhatItPromised) {
  const auto outcome = [&](const std::function<Status(NodeCall&)>& compute) {
    const auto keep = [](const std::vector<TensorType>& inputs) { return inputs; };
    const Input y = graph.user_node({keep, compute}, {x})->front();
    return try_run(open(), {y}, {{x, one_image}}).status().detail();
  };
  EXPECT_EQ(outcome([](NodeCall&) { return Status(); }), "output 0 was never asked for");
  EXPECT_EQ(outcome([](NodeCall& call) { return call.output(0, {2}).status(); }),
            "output 0 must have shape [1, 4, 4, 1] but has shape [2]");
  EXPECT_EQ(outcome([](NodeCall& call) { return call.output(1).status(); }),
            "output index must be in the range [0, 1) but is 1");
  EXPECT_EQ(outcome([](NodeCall& call) {
              return call.output().ok() ? call.output().status() : Status();
            }),
            "output 0 was asked for twice");
  EXPECT_EQ(outcome([](NodeCall&) -> Status { throw 7; }),
            "threw something that is no std::exception");
}

TEST_P(Sessions, AUsersNodeMayRunItsOwnSession) {
  const Session session = open({.inter_op_threads = 2});
  const Input pooled = max_pool(x, same);
  const auto inner = [&] { EXPECT_EQ(run_error(session, pooled, {{x, one_image}}), "ok"); };
  EXPECT_EQ(run_all(session, {copy_after(inner, x), copy_after(inner, x)}, {{x, one_image}})[0],
            one_image);
}

TEST_P(Sessions, TheCacheKeepsTheMostRecentShapes) {
  const Input y = max_pool(x, same);
  const Session session = open({.cache_size = 2});
  for (const int64_t batch : {1, 2, 1, 3, 1, 2}) {
    EXPECT_EQ(run_one(session, y, {{x, counting({batch, 4, 4, 1})}}).shape[0], batch);
  }
  const SessionStatistics statistics = session.statistics();
  EXPECT_EQ(statistics.cached_programs, 2);
  EXPECT_EQ(statistics.cache_hits, 2);
  EXPECT_EQ(statistics.cache_misses, 4);
  EXPECT_EQ(run_error(open({.cache_size = 0}), y, {{x, one_image}}), "ok");
}

TEST_P(Sessions, BuffersAreReusedAndIdleOnesFreed) {
  Input y = x;
  for (int i = 0; i < 10; ++i) y = avg_pool(reshape(y, {{-1, 4, 4, 1}}), same);
  const Session session = open();
  const Feeding large{{x, counting({64, 4, 4, 1})}};
  constexpr int64_t kBytes = 64 * 16 * 4;
  EXPECT_EQ(explained(session, {y}, large).peak_bytes, 2 * kBytes);
  for (int i = 0; i < 3; ++i) run_one(session, y, large);
  EXPECT_EQ(session.statistics().pooled_bytes, 2 * kBytes);
  for (int i = 0; i < 20; ++i) run_one(session, y, {{x, one_image}});
  EXPECT_LT(session.statistics().pooled_bytes, kBytes);
}

TEST_P(Sessions, ValuesThatGrowLeaveNoTrailOfBuffers) {
  Input y = x;
  for (int i = 0; i < 32; ++i) y = concat({y, x}, 1);
  y = global_max_pool(y, {.layout = "NHWC"});
  const Session session = open();
  const auto pooled_after = [&](int64_t batch) {
    const Feeding feeds{{x, counting({batch, 4, 4, 1})}};
    run_one(session, y, feeds);
    return static_cast<double>(session.statistics().pooled_bytes) /
           static_cast<double>(explained(session, {y}, feeds).peak_bytes);
  };
  EXPECT_LT(pooled_after(16), 1.5);
  for (int batch = 17; batch < 24; ++batch) EXPECT_LT(pooled_after(batch), 2.5) << batch;
}

TEST_P(Sessions, PeakMemoryCountsResultsThatAreCopies) {
  const Feeding feeds{{x, one_image}};
  const Input y = max_pool(x, same);
  EXPECT_EQ(explained(open(), {reshape(x, {{-1}})}, feeds).peak_bytes, 64);
  EXPECT_EQ(explained(open(), {y, reshape(y, {{-1}}), y}, feeds).peak_bytes, 3 * 64);
}

TEST_P(Sessions, AResultTooLargeForMemoryNamesItsNode) {
  const Input huge = graph.zeros(DType::int8, {int64_t{1} << 62}, {.name = "huge"});
  const Session session = open();
  EXPECT_EQ(run_one(session, shape_of(huge)), list_of({0x1p62}));
  const Status status = try_run(session, {huge}).status();
  EXPECT_EQ(status.code(), StatusCode::out_of_memory);
  EXPECT_EQ(status.node(), "huge");
}

TEST_P(Sessions, ThreadsMayRunAtOnceAndKeepTheirOwnErrors) {
  const Input index = graph.placeholder(DType::int64, {1});
  const Input y =
      concat({gather(copy_after([] {}, x), index), gather(with_late_extent(x), index)}, 0);
  const Session session = open({.inter_op_threads = 2, .intra_op_threads = 2, .cache_size = 2});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int64_t batch = 1; batch <= 4; ++batch) {
    threads.emplace_back([&, batch] {
      for (int i = 0; i < 30; ++i) {
        const auto results =
            try_run(session, {y}, {{x, counting({batch, 4, 4, 1})}, {index, list_of({2})}});
        ASSERT_EQ(results.ok(), batch > 2);
        if (results.ok()) {
          EXPECT_EQ(results->front().values[16], 32);
        }
      }
    });
  }
}

TEST(SessionThreads, IndependentNodesRunSideBySide) {
  std::atomic<int> arrived = 0;
  const auto meet = [&] {
    ++arrived;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (arrived < 3 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (arrived < 3) throw std::runtime_error("the others never came");
  };
  Graph graph;
  const Input x = copy_after([] {}, constant(graph, counting({1})));
  const Input all = concat({copy_after(meet, x), copy_after(meet, x), copy_after(meet, x)}, 0);
  EXPECT_EQ(run_error(session_of(graph, {.inter_op_threads = 3}), all), "ok");
}

TEST(SessionThreads, OneInterOpThreadIsTheCallerAndNodesGetTheIntraOpThreads) {
  Graph graph;
  const auto caller = std::this_thread::get_id();
  const UserOp op{[](const auto&) { return std::vector<TensorType>{{DType::float32, {0}}}; },
                  [&](NodeCall& call) {
                    EXPECT_EQ(std::this_thread::get_id(), caller);
                    EXPECT_EQ(call.options().executor->concurrency(), 5);
                    return call.output().status();
                  }};
  const Input both =
      concat({graph.user_node(op, {})->front(), graph.user_node(op, {})->front()}, 0);
  EXPECT_EQ(run_error(session_of(graph, {.inter_op_threads = 1, .intra_op_threads = 5}), both),
            "ok");
  EXPECT_EQ(Session::create(graph, {.intra_op_threads = -1}).status().message(),
            "session: intra_op_threads must not be negative but is -1");
}

}  // namespace
}  // namespace poolkit::testing
