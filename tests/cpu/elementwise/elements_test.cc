// The copies and element-wise maps of graphs.

#include "ops/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/errors.h"
#include "core/types.h"
#include "cpu/base/words.h"
#include "poolkit/executor.h"
#include "support/bits.h"
#include "support/each_device.h"

namespace poolkit::testing {
namespace {

using Bytes = std::vector<std::byte>;
using Kind = ElementMap::Kind;
// Holds every value of every type.
using Exact = long double;

Bytes random_bytes(Random& random, int64_t count) {
  Bytes bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

// One side of a copy, in elements.
struct Side {
  Shape strides;
  int64_t origin = 0;
  int64_t size = 1;
};

Side random_side(Random& random, const Shape& counts, bool is_source) {
  std::vector<size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  if (one_in(random, 2)) std::shuffle(order.begin(), order.end(), random);
  const bool is_fill = is_source && one_in(random, 5);
  const bool is_ragged = one_in(random, 2);
  Side side{Shape(counts.size())};
  for (const size_t axis : order) {
    if (is_fill || (is_source && one_in(random, 8))) continue;
    const int64_t step = side.size + (is_ragged && one_in(random, 3) ? draw(random, 1, 3) : 0);
    const bool is_reversed = is_source && is_ragged && one_in(random, 3);
    side.strides[axis] = is_reversed ? -step : step;
    if (is_reversed) side.origin += step * (counts[axis] - 1);
    side.size += step * (counts[axis] - 1);
  }
  return side;
}

template <class T>
T element_as(const Bytes& bytes, int64_t number) {
  return cpu::load_word<T>(&bytes[number * sizeof(T)]);
}

Exact value_at(const Bytes& bytes, DType dtype, int64_t number) {
  if (is_half(dtype)) return decode_half(dtype, element_as<uint16_t>(bytes, number));
  if (dtype == DType::float32) return element_as<float>(bytes, number);
  if (dtype == DType::float64) return element_as<double>(bytes, number);
  return for_integer_type(dtype, [&]<class T>(T) -> Exact { return element_as<T>(bytes, number); });
}

// To nearest even, by the definition of the type.
Exact rounded(DType dtype, Exact value) {
  if (dtype == DType::float64) return static_cast<double>(value);
  if (value == 0 || !std::isfinite(value)) return value;
  const bool is_short = dtype == DType::float16;
  const int fraction = is_short ? 10 : dtype == DType::bfloat16 ? 7 : 23;
  const int last_place = std::max(std::ilogb(value), is_short ? -14 : -126) - fraction;
  const Exact result = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  return std::abs(result) < (is_short ? 0x1p16 : 0x1p128) ? result : value * kInfinity;
}

Exact oracle_cast(DType source, DType target, Exact value) {
  if (source == DType::boolean || target == DType::boolean) return value != 0 ? 1 : 0;
  if (is_floating(target)) return rounded(target, value);
  const Exact range = std::ldexp(Exact{1}, 8 * size_of(target));
  const Exact lowest = is_signed_integer(target) ? -range / 2 : 0;
  if (is_floating(source)) {
    return std::isnan(value) ? 0 : std::clamp(std::trunc(value), lowest, lowest + range - 1) + 0;
  }
  value = std::fmod(value, range);
  return value + (value < lowest ? range : value >= lowest + range ? -range : 0);
}

bool is_same_number(Exact a, Exact b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Any bits, and the neighbours of powers of two and of the ties of each narrower type.
Bytes hard_elements(Random& random, DType dtype, int64_t count) {
  const int size = size_of(dtype);
  Bytes bytes = random_bytes(random, count * size);
  for (int64_t i = 0; i < count; ++i) {
    if (one_in(random, 4)) continue;
    const auto exponent = static_cast<int>(
        is_floating(dtype) ? draw(random, pick(random, {-140, -26, 0}), pick(random, {16, 65, 128}))
                           : draw(random, 0, 8 * size - 1));
    const Exact tie = std::ldexp(Exact(draw(random, 0, 3)), -pick(random, {8, 11, 24, 53}));
    const Exact value = std::ldexp(1 + tie, exponent);
    TestTensor element(is_floating(dtype) ? dtype : DType::float64, {1},
                       Values{one_in(random, 20) ? pick(random, {0.0, kInfinity, 65520.0})
                                                 : static_cast<double>(value)});
    uint64_t bits = 0;
    if (is_floating(dtype)) {
      std::memcpy(&bits, element.element(0), size);
      bits ^= random() % 2 << (8 * size - 1);
    } else {
      bits = static_cast<uint64_t>(value) * pick(random, {1, -1});
    }
    bits += draw(random, -1, 1);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return bytes;
}

Bytes bytes_of(const Values& values) {
  return TestTensor(DType::float64, {std::ssize(values)}, values).bytes();
}

class Elements : public OnEachDevice {
 protected:
  static Tensor upload(const Bytes& bytes) {
    return Tensor::copy_of({bytes.data(), DType::bytes1, {std::ssize(bytes)}}, device()).value();
  }

  static Bytes download(const Tensor& tensor) {
    Bytes bytes(tensor.size());
    EXPECT_TRUE(
        copy_bytes(bytes.data(), Device::cpu(), tensor.data(), device(), bytes.size()).ok());
    return bytes;
  }

  static RunOptions threaded() {
    static ThreadPool pool(3);
    return {&pool};
  }

  static void on_each_target(const std::function<void()>& body) {
    device().is_cpu() ? for_each_target(body) : body();
  }

  static Bytes mapped(const ElementMap& map, const std::vector<Bytes>& inputs) {
    const int64_t count = std::ssize(inputs[0]) / size_of(map.source);
    std::vector<Tensor> copies;
    MapInputs addresses{};
    for (size_t i = 0; i < inputs.size(); ++i)
      addresses[i] = copies.emplace_back(upload(inputs[i])).data();
    constexpr std::byte kGuard{0xA5};
    Tensor target = upload(Bytes(count * size_of(map.target) + 1, kGuard));
    const Status status = map_elements(map, count, addresses, target.data(), device(), threaded());
    EXPECT_TRUE(status.ok()) << status.message();
    Bytes result = download(target);
    EXPECT_EQ(result.back(), kGuard);
    return result;
  }

  static void check_copy(Random& random, const Shape& counts, const Side& from, const Side& to,
                         int size) {
    CopyLoops loops;
    for (size_t i = 0; i < counts.size(); ++i)
      loops.push_back({counts[i], from.strides[i], to.strides[i]});
    SCOPED_TRACE(list_text(counts) + " from " + list_text(from.strides) + " to " +
                 list_text(to.strides) + ", size " + std::to_string(size));
    const auto source_lead = pick<int64_t>(random, {0, 0, 1, 4});
    const auto target_lead = pick<int64_t>(random, {0, 0, 1, 4});
    const Bytes source = random_bytes(random, source_lead + from.size * size);
    const Bytes blank = random_bytes(random, target_lead + to.size * size + 1);
    Bytes expected = blank;
    Shape at(counts.size());
    do {
      const auto offset = [&](const Side& side) {
        return std::inner_product(at.begin(), at.end(), side.strides.begin(), side.origin) * size;
      };
      std::memcpy(&expected[target_lead + offset(to)], &source[source_lead + offset(from)], size);
    } while (advance(at, counts));

    const Tensor input = upload(source);
    on_each_target([&] {
      Tensor output = upload(blank);
      const Status status =
          copy_elements(loops, size, input.data<std::byte>() + source_lead + from.origin * size,
                        output.data<std::byte>() + target_lead, device(), threaded());
      EXPECT_TRUE(status.ok()) << status.message();
      EXPECT_TRUE(download(output) == expected);
    });
  }
};

TEST_P(Elements, RandomCopiesMatchPlainLoops) {
  Random random(1);
  for (int round = 0; round < scaled(device().is_cpu() ? 1000 : 300) && !HasFailure(); ++round) {
    const Shape counts = random_shape(random, kMaxRank, 4000);
    if (count_of(counts) == 0) continue;
    const Side from = random_side(random, counts, true);
    const Side to = random_side(random, counts, false);
    check_copy(random, counts, from, to, pick(random, {1, 2, 4, 8, 16}));
  }
}

TEST_P(Elements, CopiesOfManyTilesMatchPlainLoops) {
  Random random(2);
  constexpr int64_t kRows = 301;
  constexpr int64_t kColumns = 603;
  constexpr int64_t kSize = kRows * kColumns;
  const Side dense{{kColumns, 1}, 0, kSize};
  for (const Side& from : {dense, Side{{1, kRows}, 0, kSize}, Side{{0, 0}, 0, 1},
                           Side{{-kColumns, -1}, kSize - 1, kSize}}) {
    check_copy(random, {kRows, kColumns}, from, dense, 4);
  }
}

TEST_P(Elements, NothingNeedsNoAddress) {
  CopyLoops loops;
  loops.push_back({3, 1, 1});
  loops.push_back({0, 3, 3});
  EXPECT_TRUE(copy_elements(loops, 4, nullptr, nullptr, device(), {}).ok());
  EXPECT_TRUE(map_elements({}, 0, {}, nullptr, device(), {}).ok());
}

TEST_P(Elements, EveryCastRoundsOnce) {
  if (std::numeric_limits<Exact>::digits < 64) GTEST_SKIP() << "long double is too short";
  Random random(3);
  for (int from = 0; from <= static_cast<int>(DType::uint64); ++from) {
    const auto source = static_cast<DType>(from);
    const int64_t count = draw(random, 2000, 2100);
    const Bytes input = hard_elements(random, source, count);
    for (int to = 0; to <= static_cast<int>(DType::uint64); ++to) {
      const auto target = static_cast<DType>(to);
      on_each_target([&] {
        const Bytes result = mapped({Kind::cast, source, target}, {input});
        for (int64_t i = 0; i < count; ++i) {
          const Exact value = value_at(input, source, i);
          ASSERT_PRED2(is_same_number, value_at(result, target, i),
                       oracle_cast(source, target, value))
              << name_of(source) << " " << std::hexfloat << value << " to " << name_of(target);
        }
      });
    }
  }
}

TEST_P(Elements, SumsRoundOnce) {
  Random random(4);
  for (const DType dtype : {DType::float16, DType::bfloat16, DType::float32, DType::float64}) {
    for (const int64_t count : {1, 7, 5000}) {
      const Bytes a = hard_elements(random, dtype, count);
      const Bytes b = hard_elements(random, dtype, count);
      on_each_target([&] {
        const Bytes result = mapped({Kind::add, dtype, dtype}, {a, b});
        for (int64_t i = 0; i < count; ++i) {
          const double sum = static_cast<double>(value_at(a, dtype, i)) +
                             static_cast<double>(value_at(b, dtype, i));
          ASSERT_PRED2(is_same_number, value_at(result, dtype, i), rounded(dtype, sum))
              << name_of(dtype);
        }
      });
    }
  }
}

TEST_P(Elements, PowersKeepTheirSignsAndVanishAtZero) {
  const auto power_of = [](const Power& power, double value) {
    ElementMap map{Kind::power_product, DType::float64, DType::float64};
    map.powers.push_back(power);
    return element_as<double>(mapped(map, {bytes_of({value})}), 0);
  };
  EXPECT_DOUBLE_EQ(power_of({1, true}, -3), -3);
  EXPECT_DOUBLE_EQ(power_of({1, false}, -3), 3);
  EXPECT_DOUBLE_EQ(power_of({0.5, true}, -9), -3);
  EXPECT_DOUBLE_EQ(power_of({-2, false}, -2), 0.25);
  EXPECT_DOUBLE_EQ(power_of({0, true}, -5), -1);
  EXPECT_EQ(power_of({-2, false}, 0), 0);
  EXPECT_EQ(power_of({0, true}, 0), 0);
  EXPECT_EQ(power_of({0, false}, 0), 1);
  EXPECT_TRUE(std::isnan(power_of({0, true}, NAN)));
}

TEST_P(Elements, AProductTakesAPowerOfEachInput) {
  Random random(5);
  constexpr int64_t kCount = 40'000;
  ElementMap map{Kind::power_product, DType::float64, DType::float64, -1.5};
  for (const Power power : {Power{1, true}, Power{2, true}, Power{-1, false}})
    map.powers.push_back(power);
  const Values a = random_values(random, DType::float64, kCount, Data::smooth);
  const Values b = random_values(random, DType::float64, kCount, Data::smooth);
  const Values c = random_values(random, DType::float64, kCount, Data::ties);
  const Bytes result = mapped(map, {bytes_of(a), bytes_of(b), bytes_of(c)});
  for (int64_t i = 0; i < kCount; ++i) {
    const double expected = c[i] == 0 ? 0 : -1.5 * a[i] * b[i] * std::abs(b[i] / c[i]);
    ASSERT_NEAR(element_as<double>(result, i), expected, 1e-14 * std::abs(expected));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Elements, OnEachDevice::devices(), OnEachDevice::name);

}  // namespace
}  // namespace poolkit::testing
