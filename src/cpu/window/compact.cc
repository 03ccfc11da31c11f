// The argmax as compact indices, and the gradient from them, one element at a time.

#include <cstring>

#include "core/errors.h"
#include "cpu/base/tiling.h"
#include "cpu/base/words.h"
#include "cpu/simd/convert.h"
#include "cpu/window/scatter.h"
#include "cpu/window/window.h"

namespace poolkit::cpu {
namespace {

constexpr double kCompactTile = 1 << 11;
constexpr double kCompactTapCycles = 10;

// Calls `visit(at)` for each point of a box, in row-major order.
template <class Visit>
void for_each_in_box(int rank, const Box& box, const Visit& visit) {
  if (volume(rank, box.count) == 0) return;
  Index at = box.begin;
  for (int axis = 0; axis >= 0;) {
    visit(at);
    for (axis = rank - 1; axis >= 0 && ++at[axis] == box.begin[axis] + box.count[axis]; --axis) {
      at[axis] = box.begin[axis];
    }
  }
}

// The argmax or argmin has the largest key. NaNs share the largest of all, and zeros share one.
uint64_t argmax_key(const std::byte* element, DType dtype, int size, bool minimum) {
  const uint64_t bits = for_word_type(
      size, [&]<class Word>(Word) { return static_cast<uint64_t>(load_word<Word>(element)); });
  const uint64_t sign = uint64_t{1} << (8 * size - 1);
  uint64_t key = is_signed_integer(dtype) ? bits ^ sign : bits;
  if (is_floating(dtype)) {
    const uint64_t infinity = is_half(dtype) ? infinity_bits(dtype)
                              : size == 4    ? uint64_t{0xFF} << 23
                                             : uint64_t{0x7FF} << 52;
    const uint64_t magnitude = bits & ~sign;
    if (magnitude > infinity) return UINT64_MAX;
    key = bits == magnitude ? sign + magnitude : sign - magnitude;
  }
  return minimum ? ~key : key;
}

void find_tap_numbers(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                      const Box& tile) {
  const int rank = problem.rank();
  const int size = size_of(problem.dtype);
  fill_identity(problem.reducer(), rank, tile.count,
                StridedView{tensors.y, problem.stride.y}.from(rank, tile.begin));
  for_each_in_box(rank, tile, [&](const Index& output) {
    Box taps;
    Index first{};
    for (int i = 0; i < rank; ++i) {
      const Range in_bounds = problem.axes[i].taps_on(output[i], {0, problem.input[i]});
      taps.begin[i] = in_bounds.begin;
      taps.count[i] = in_bounds.count;
      first[i] = problem.axes[i].element(output[i], 0);
    }
    int64_t best_tap = kNoTap;
    uint64_t best_key = 0;
    for_each_in_box(rank, taps, [&](const Index& tap) {
      int64_t offset = 0;
      for (int i = 0; i < rank; ++i) {
        offset += (first[i] + tap[i] * problem.axes[i].dilation) * problem.stride.x[i];
      }
      const std::byte* element = tensors.x.data + offset * size;
      const uint64_t key = argmax_key(element, problem.dtype, size, problem.desc.minimum);
      const int64_t number = dot(rank, tap, problem.position_stride);
      if (key < best_key || (key == best_key && number > best_tap)) return;
      best_key = key;
      best_tap = number;
      std::memcpy(tensors.y.data + dot(rank, output, problem.stride.y) * size, element, size);
    });
    tensors.indices.as<uint8_t>()[dot(rank, output, problem.stride.indices)] =
        static_cast<uint8_t>(best_tap);
  });
}

// Reads from the tap numbers what the method `search` would find in x. It keeps that method's tile,
// so that the gradient adds in the same order either way.
class SavedTapsMethod final : public WindowMethod {
 public:
  SavedTapsMethod(const WindowProblem& problem, const WindowMethod& search) : problem_(problem) {
    kernel = "compact";
    tile = search.tile;
    workload.cycles =
        kCompactTapCycles * static_cast<double>(volume(problem.rank(), problem.output));
  }

  void compute(const Box& box, const PerTensor<TypedPointer>& tensors,
               const StridedView& /*target*/, const StridedView& positions,
               std::byte* /*scratch*/) const override {
    const int rank = problem_.rank();
    for_each_in_box(rank, box, [&](const Index& output) {
      positions.origin.as<int64_t>()[dot(rank, minus(rank, output, box.begin), positions.stride)] =
          position_of(output,
                      tensors.indices.as<uint8_t>()[dot(rank, output, problem_.stride.indices)]);
    });
  }

 private:
  // -1 unless the tap is on an in-bounds element.
  int64_t position_of(const Index& output, int64_t number) const {
    int64_t position = 0;
    for (int order = problem_.rank() - 1; order >= 0; --order) {
      const int i = problem_.tap_order[order];
      const Axis& axis = problem_.axes[i];
      const int64_t tap = number % axis.window;
      number /= axis.window;
      const Range in_bounds = axis.taps_on(output[i], {0, axis.input});
      if (!is_below(tap - in_bounds.begin, in_bounds.count)) return -1;
      position += axis.element(output[i], tap) * problem_.position_stride[i];
    }
    return number == 0 ? position : -1;
  }

  const WindowProblem& problem_;
};

int64_t count_taps(const WindowProblem& problem) {
  int64_t taps = 1;
  for (const Axis& axis : problem.axes) taps *= axis.window;
  return taps;
}

}  // namespace

std::unique_ptr<WindowMethod> saved_taps_method(const WindowProblem& problem,
                                                const WindowMethod& search) {
  return std::make_unique<SavedTapsMethod>(problem, search);
}

Status run_compact(const WindowProblem& problem, const WindowMethod* saved_taps,
                   PerTensor<TypedPointer> tensors, Executor& executor, bool& out_of_range) {
  const int rank = problem.rank();
  const int64_t taps = count_taps(problem);
  if (saved_taps == nullptr) {
    const Tiling tiling(rank, {{}, problem.output}, fill_tile(rank, problem.output, kCompactTile));
    const double cycles = kCompactTapCycles * static_cast<double>(taps) *
                          static_cast<double>(volume(rank, problem.output));
    return for_each_tile(tiling, {cycles}, executor, [&](const Box& box, std::byte*) {
      find_tap_numbers(problem, tensors, box);
    });
  }

  for_each_point(copy_nest(rank, problem.output, problem.stride.indices, {}),
                 [&](const Offsets& at) {
                   const uint8_t tap = tensors.indices.as<uint8_t>()[at.source];
                   out_of_range = out_of_range || (tap >= taps && tap != kNoTap);
                 });
  tensors.x = tensors.dx;  // It is only prefetched.
  return scatter_to_argmax({problem, *saved_taps, tensors}, executor);
}

}  // namespace poolkit::cpu
