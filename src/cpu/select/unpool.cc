// `max_unpool`: stores each value at its index, and zeroes the output just ahead of the stores.

#include "cpu/select/unpool.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/errors.h"
#include "cpu/base/words.h"

namespace poolkit::cpu {
namespace {

// Zeroes a tile's planes a chunk at a time, just ahead of the highest index so far. A pool's
// indices mostly rise, so each line is still in the cache when its values come, in any layout.
class LazyZeroFill {
 public:
  LazyZeroFill(const UnpoolProblem& problem, const Box& box, std::byte* corner)
      : problem_(problem), box_(box), corner_(corner) {}

  /// Zeroes the elements up to `index` at least, and returns how many are now done.
  [[gnu::noinline]] int64_t zero_through(int64_t index) {
    constexpr int64_t kChunkBytes = 8 << 10;
    const int64_t planes = volume(problem_.planes.depth(), box_.count);
    const int64_t ahead = kChunkBytes / (planes * problem_.element_bytes);
    const Nest& elements = problem_.elements;
    LoopSet loops;
    for (int level = 0; level < problem_.planes.depth(); ++level) {
      loops.push_back({box_.count[level], {.target = problem_.planes[level].stride.target}});
    }
    int64_t end = problem_.element_count;
    if (elements.depth() == 1) {
      end = index + 1 + std::min(ahead, end - index - 1);
      loops.push_back({end - done_, elements[0].stride});
    } else {
      for (int level = 0; level < elements.depth(); ++level) loops.push_back(elements[level]);
    }
    std::byte* start = corner_ + problem_.element_offset(done_);
    for_each_piece(nest_in_order_of(&Offsets::target, loops), Direction::forwards,
                   [&](const Offsets& at, const Nest& piece) { clear(piece, start + at.target); });
    return done_ = end;
  }

  int64_t done() const { return done_; }

  void finish() {
    if (done_ < problem_.element_count) zero_through(problem_.element_count - 1);
  }

 private:
  void clear(const Nest& nest, std::byte* start) const {
    const int64_t size = problem_.element_bytes;
    if (nest.lanes().stride.target != size) {
      return for_word_type(size, [&]<class Word>(Word zero) {
        for_each_point(nest, [=](const Offsets& at) { store_word(zero, start + at.target); });
      });
    }
    Cursor row(nest, 1);
    do {
      std::memset(start + row.at().target, 0, nest.lanes().count * size);
    } while (row.next());
  }

  const UnpoolProblem& problem_;
  const Box& box_;
  std::byte* corner_;
  int64_t done_ = 0;
};

// Returns whether all indices were in range. The pointers are at the nest's corner.
template <class Word, class IndexType, class LaneStride, class Locate>
[[gnu::noinline]] bool store_at_indices(const Nest& nest, const std::byte* pooled,
                                        const std::byte* indices, std::byte* unpooled,
                                        int64_t elements, LazyZeroFill& zeros,
                                        LaneStride lane_stride, Locate locate) {
  const int64_t count = nest.lanes().count;
  int64_t zeroed = zeros.done();
  bool in_range = true;
  for_each_lane_start(nest, [&](const Offsets& row) {
    const std::byte* row_indices = indices + row.index;
    const std::byte* values = pooled + row.source;
    std::byte* planes = unpooled + row.target;
    for (int64_t lane = 0; lane < count; ++lane) {
      const Offsets at = lane_stride() * lane;
      const int64_t index = load_word<IndexType>(row_indices + at.index);
      if (!is_below(index, zeroed)) [[unlikely]] {
        if (!is_below(index, elements)) {
          in_range = in_range && index == -1;
          continue;
        }
        zeroed = zeros.zero_through(index);
      }
      store_word(load_word<Word>(values + at.source), planes + at.target + locate(index));
    }
  });
  return in_range;
}

}  // namespace

Result<BoundsCheck> unpool(const UnpoolGeometry& geometry, const UnpoolTensors& tensors,
                           const Override& override, Executor& executor) {
  const UnpoolProblem problem(geometry, tensors);
  std::atomic<bool> out_of_range{false};
  const auto run_tile = [&](const Box& box, std::byte*) {
    const Offsets corner = box_corner(problem.planes, box);
    LazyZeroFill zeros(problem, box, tensors.unpooled.data + corner.target);
    const auto store = [&](const Offsets& piece, const Nest& nest) {
      const Offsets at = corner + piece;
      problem.specialize(
          nest, tensors.indices.dtype, [&]<class Word, class T>(Word, T, auto... walk) {
            if (!store_at_indices<Word, T>(
                    nest, tensors.pooled.data + at.source, tensors.indices.data + at.index,
                    tensors.unpooled.data + at.target, problem.element_count, zeros, walk...)) {
              out_of_range = true;
            }
          });
    };
    if (problem.point_count > 0) for_each_piece(problem.points_of(box), Direction::forwards, store);
    zeros.finish();
  };
  POOLKIT_RETURN_IF_ERROR(
      for_each_tile(problem.tiling(problem.choose_tile(INT64_MAX, override, executor)),
                    {overridden_cycles(problem.cycles(), override)}, executor, run_tile));
  return out_of_range ? BoundsCheck::out_of_range : BoundsCheck::in_range;
}

}  // namespace poolkit::cpu
