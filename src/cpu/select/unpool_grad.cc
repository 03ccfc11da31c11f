// The gradient of `max_unpool`. A point gets its element's gradient only if it is the last of its
// plane to name that element.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <tuple>

#include "core/errors.h"
#include "cpu/base/sort.h"
#include "cpu/base/words.h"
#include "cpu/select/unpool.h"

namespace poolkit::cpu {
namespace {

// Beyond this, clearing the marks would cost more than sorting.
constexpr int64_t kMaxElementsPerPoint = 256;

// The pooled tensor and the indices start at the tile's corner. The unpooled one may be null.
struct GradientTile {
  std::byte* pooled;
  const std::byte* indices;
  const std::byte* unpooled;
  int64_t unpooled_corner;
  int64_t elements;
};

// Walks the points backwards, so that the first to mark an element is the one whose value the
// forward op kept. The marks of an element's `planes` lie side by side. Returns whether all indices
// were in range.
template <class Word, class IndexType, class LaneStride, class Locate>
[[gnu::noinline]] bool gather_with_marks(GradientTile tile, const Offsets& corner, const Nest& nest,
                                         int64_t planes, uint8_t* marks, LaneStride lane_stride,
                                         Locate locate) {
  Offsets last = corner + Offsets{.target = tile.unpooled_corner};
  for (int level = 0; level < nest.depth(); ++level) {
    last = last + nest[level].stride * (nest[level].count - 1);
  }
  const int64_t count = nest.lanes().count;
  bool in_range = true;
  for_each_lane_start(nest, [&](const Offsets& behind) {
    const Offsets row = last + behind * -1 + lane_stride() * (1 - count);
    const std::byte* indices = tile.indices + row.index;
    const std::byte* gradients = tile.unpooled + row.target;
    std::byte* results = tile.pooled + row.source;
    uint8_t* row_marks = marks + row.value;
    for (int64_t lane = count - 1; lane >= 0; --lane) {
      const Offsets at = lane_stride() * lane;
      const int64_t index = load_word<IndexType>(indices + at.index);
      Word gradient = 0;
      if (is_below(index, tile.elements)) [[likely]] {
        uint8_t& mark = row_marks[index * planes + at.value];
        // Overlapping windows repeat indices at random, which a branch would mispredict.
        gradient = load_word<Word>(gradients + at.target + locate(index)) &
                   static_cast<Word>(Word{mark} - 1);
        mark = 1;
      } else {
        in_range = in_range && index == -1;
      }
      store_word(gradient, results + at.source);
    }
  });
  return in_range;
}

struct IndexedPoint {
  int64_t index;
  int64_t order;
  int64_t pooled_offset;
};

// One plane. `points` has room for its points. Returns whether all indices were in range.
bool gather_sorted(const UnpoolProblem& problem, const GradientTile& tile, const Offsets& plane,
                   DType index_type, IndexedPoint* points) {
  const int64_t size = problem.element_bytes;
  bool in_range = true;
  int64_t count = 0;
  const auto list_point = [&](const Offsets& at) {
    const int64_t index = for_indices_type(
        index_type, [&]<class T>(T) -> int64_t { return load_word<T>(tile.indices + at.index); });
    std::memset(tile.pooled + at.source, 0, size);
    if (is_below(index, tile.elements)) {
      points[count] = {index, count, at.source};
      ++count;
    } else {
      in_range = in_range && index == -1;
    }
  };
  for_each_piece(
      problem.points, Direction::forwards, [&](const Offsets& corner, const Nest& piece) {
        for_each_point(piece, [&](const Offsets& point) { list_point(plane + corner + point); });
      });
  const auto precedes = [](const IndexedPoint& a, const IndexedPoint& b) {
    return std::tie(a.index, a.order) < std::tie(b.index, b.order);
  };
  if (!sort_unless_stopped(std::span(points, count), precedes)) return in_range;
  StopPoller poller;
  for (int64_t i = 0; i < count && !poller.stops_after(1); ++i) {
    if (i + 1 < count && points[i + 1].index == points[i].index) continue;
    const int64_t element =
        tile.unpooled_corner + plane.target + problem.element_offset(points[i].index);
    std::memcpy(tile.pooled + points[i].pooled_offset, tile.unpooled + element, size);
  }
  return in_range;
}

}  // namespace

std::string_view unpool_grad_kernel(const UnpoolGeometry& geometry, const Override& override) {
  const auto [marks, sorted] = kUnpoolGradKernels;
  const bool can_mark =
      geometry.elements() > 0 && geometry.elements() / kMaxElementsPerPoint <= geometry.points();
  const std::string_view kernel = can_mark && override.kernel != sorted ? marks : sorted;
  return override.kernel.empty() || override.kernel == kernel ? kernel : std::string_view();
}

Result<BoundsCheck> unpool_grad(const UnpoolGeometry& geometry, const UnpoolTensors& tensors,
                                const Override& override, Executor& executor) {
  constexpr int64_t kMaxMarks = 4 << 20;
  constexpr int64_t kMinPlanes = 16;
  const std::string_view kernel = unpool_grad_kernel(geometry, override);
  if (kernel.empty()) return unsupported({"kernel"}, "cannot do this problem");
  const bool marks = kernel == kUnpoolGradKernels.front();
  const UnpoolProblem problem(geometry, tensors);
  const int rank = problem.planes.depth();
  const Index planes = problem.choose_tile(
      marks ? std::max(kMaxMarks / problem.element_count, kMinPlanes) : INT64_MAX, override,
      executor);
  // In a plane without elements no index is in range, so no point is listed.
  const int64_t listed = problem.element_count > 0 ? problem.point_count : 0;
  const Wide scratch = marks ? Wide{volume(rank, planes)} * problem.element_count
                             : Wide{listed} * sizeof(IndexedPoint);
  if (scratch > INT64_MAX) return out_of_memory();

  std::atomic<bool> out_of_range{false};
  const auto run_tile = [&](const Box& box, std::byte* memory) {
    const Offsets corner = box_corner(problem.planes, box);
    const GradientTile tile{tensors.pooled.data + corner.source,
                            tensors.indices.data + corner.index, tensors.unpooled.data,
                            corner.target, problem.element_count};
    if (marks) {
      const int64_t count = volume(rank, box.count);
      std::memset(memory, 0, count * problem.element_count);
      const auto gather = [&](const Offsets& at, const Nest& nest) {
        problem.specialize(
            nest, tensors.indices.dtype, [&]<class Word, class T>(Word, T, auto... walk) {
              if (!gather_with_marks<Word, T>(tile, at, nest, count,
                                              reinterpret_cast<uint8_t*>(memory), walk...)) {
                out_of_range = true;
              }
            });
      };
      return for_each_piece(problem.points_of(box), Direction::backwards, gather);
    }
    StopPoller poller;
    for_each_point(box_nest(problem.planes, box, rank), [&](const Offsets& plane) {
      if (poller.stops_after(problem.point_count)) return;
      if (!gather_sorted(problem, tile, plane, tensors.indices.dtype,
                         reinterpret_cast<IndexedPoint*>(memory))) {
        out_of_range = true;
      }
    });
  };
  const auto bytes_of = [](const Shape& shape, int64_t size) {
    return static_cast<double>(element_count(shape)) * static_cast<double>(size);
  };
  const double tensor_bytes =
      bytes_of(geometry.unpooled_shape(), problem.element_bytes) +
      bytes_of(geometry.pooled_shape(), problem.element_bytes + size_of(tensors.indices.dtype));
  const Workload workload{overridden_cycles(problem.cycles(), override),
                          static_cast<size_t>(scratch), tensor_bytes};
  POOLKIT_RETURN_IF_ERROR(for_each_tile(problem.tiling(planes), workload, executor, run_tile));
  return out_of_range ? BoundsCheck::out_of_range : BoundsCheck::in_range;
}

}  // namespace poolkit::cpu
