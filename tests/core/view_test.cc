// The types and the lifetimes behind views, and the use of a result that failed.

#include <complex>
#include <cstddef>

#include "poolkit/graph.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

struct Rgb {
  float red, green, blue;
};
struct Incomplete;

template <class T>
DType dtype_given_by() {
  T* pointer = nullptr;
  return ConstTensorView{pointer}.dtype;
}

template <class T>
std::string rearranged_as(DType dtype) {
  alignas(16) const std::byte memory[64] = {};
  const ConstTensorView x{reinterpret_cast<const T*>(memory), dtype, {1, 1}};
  return depth_to_space(x, {"CW", 1}).status().message();
}

TEST(TypedPointers, GiveTheDtype) {
  const int32_t ints[] = {-1, -2, -3, -4};
  const Tensor y = max_pool({.data = ints, .shape = {2, 2}}, {"HW", {2}}).value();
  EXPECT_EQ(y.dtype(), DType::int32);
  EXPECT_EQ(*y.data<int32_t>(), -1);

  EXPECT_EQ(dtype_given_by<const double>(), DType::float64);
  EXPECT_EQ(dtype_given_by<bool>(), DType::boolean);
  EXPECT_EQ(dtype_given_by<int8_t>(), DType::int8);
  EXPECT_EQ(dtype_given_by<uint8_t>(), DType::uint8);
  EXPECT_EQ(dtype_given_by<uint16_t[4][2]>(), DType::uint16);
  EXPECT_EQ(dtype_given_by<long long>(), DType::int64);
  EXPECT_EQ(dtype_given_by<std::complex<float>>(), DType::complex64);
  EXPECT_EQ(dtype_given_by<std::complex<double>>(), DType::complex128);
  EXPECT_EQ(dtype_given_by<void>(), DType::float32);
  EXPECT_EQ(dtype_given_by<Incomplete>(), kUnknownDType);
}

TEST(TypedPointers, ContradictAnotherDtype) {
  int32_t ints[4] = {};
  float floats[4] = {};
  const ConstTensorView wrong{ints, DType::float32, {4}};
  const std::string reason = " has dtype float32 but its data points to int32";
  EXPECT_EQ(max_pool(wrong, {"W", {2}}).status().message(), "max_pool: x" + reason);
  EXPECT_EQ(Tensor::copy_of(wrong, Device::cpu()).status().message(), "copy_of: source" + reason);
  EXPECT_TRUE(Graph().constant(wrong).status().message().ends_with(reason));

  TensorView out{.shape = {2}};
  out.data = ints;
  const auto plan = Plan::create(problem_of("max_pool shape=4 layout=W window=2"));
  EXPECT_EQ(plan->run({{.data = floats, .shape = {4}}}, {out}).message(), "max_pool: out" + reason);
  EXPECT_NE(rearranged_as<int32_t>(DType::uint32), "ok");
  EXPECT_NE(rearranged_as<float>(DType::float16), "ok");
  EXPECT_NE(rearranged_as<float>(DType::bytes8), "ok");
}

TEST(TypedPointers, MayPointToTheUsualStorageOfADtype) {
  EXPECT_EQ(rearranged_as<uint8_t>(DType::float64), "ok");
  EXPECT_EQ(rearranged_as<char>(DType::int16), "ok");
  EXPECT_EQ(rearranged_as<uint16_t>(DType::bfloat16), "ok");
  EXPECT_EQ(rearranged_as<float>(DType::complex64), "ok");
  EXPECT_EQ(rearranged_as<int64_t>(DType::bytes8), "ok");
  EXPECT_EQ(rearranged_as<Rgb>(DType::float32), "ok");
}

TEST(TypedPointers, OfAnUnknownTypeNeedADtype) {
  const Rgb pixels[2] = {};
  EXPECT_EQ(max_pool({.data = pixels, .shape = {2, 3}}, {"WC", {2}}).status().message(),
            "max_pool: dtype must be given, since the type that data points to names none");
}

TEST(Views, KeepTheMemoryOfATemporaryTensor) {
  const float x[] = {1, 5, 2, 3};
  const ConstTensorView view{.data = x, .shape = {4}};
  std::weak_ptr<const void> memory;
  {
    const ConstTensorView of_value = max_pool(view, {"W", {2}}).value();
    const TensorView of_reference = *min_pool(view, {"W", {2}});
    const ConstTensorView converted = TensorView(*avg_pool(view, {"W", {2}}));
    memory = of_value.owner;
    ASSERT_FALSE(memory.expired());
    EXPECT_EQ(values_of(of_value), (Values{5, 3}));
    EXPECT_EQ(values_of(of_reference), (Values{1, 2}));
    EXPECT_EQ(values_of(converted), (Values{3, 2.5}));
  }
  EXPECT_TRUE(memory.expired());
  static_assert(!std::is_copy_constructible_v<Tensor>);
}

TEST(Results, ThatFailedReportTheirMessageWhenUsed) {
  const float x[] = {1, 2};
  const auto failed = [&] { return max_pool({.data = x, .shape = {2}}, {"W", {0}}); };
  const auto what = [](const auto& use) -> std::string {
    try {
      use();
    } catch (const std::bad_optional_access& error) {
      return error.what();
    }
    return "nothing was thrown";
  };
  const std::string message = "max_pool: window for dimension 0 must be positive but is 0";
  const Result<Tensor> kept = failed();
  EXPECT_EQ(what([&] { return kept->size(); }), message);
  EXPECT_EQ(what([&] { return (*failed()).size(); }), message);
  EXPECT_EQ(what([&] { return failed().value(); }), message);
}

}  // namespace
}  // namespace poolkit::testing
