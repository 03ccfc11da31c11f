// `max_unpool` and its gradient, lowered onto memory.
#pragma once

#include "core/geometry/unpool_geometry.h"
#include "core/shape.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/words.h"

namespace poolkit::cpu {

/// The three tensors. The forward op writes `unpooled`, and the gradient `pooled`.
struct UnpoolTensors {
  StridedData pooled;
  StridedData indices;
  StridedData unpooled;
};

enum class Direction { forwards, backwards };

/// Calls `visit(corner, piece)` for pieces that together walk `nest` in order, or in reverse. A
/// plane cannot be cut into tiles, so it is between these that an interrupt ends the walk.
template <class Visit>
void for_each_piece(const Nest& nest, Direction direction, const Visit& visit) {
  const int rank = nest.depth();
  const Index extent = loop_counts(nest);
  if (volume(rank, extent) <= StopPoller::kPeriod) return visit(Offsets(), nest);
  const Tiling pieces(rank, {{}, extent}, fill_tile(rank, extent, StopPoller::kPeriod));
  for (int64_t done = 0; done < pieces.size() && !stop_requested(); ++done) {
    const Box box = pieces[direction == Direction::forwards ? done : pieces.size() - 1 - done];
    visit(box_corner(nest, box), box_nest(nest, box, rank));
  }
}

/// Strides are in bytes. The source stream is the pooled tensor and the target stream the unpooled
/// one, whichever way the data goes. A tile is a box of whole planes, because any point of a plane
/// may name any of its elements.
struct UnpoolProblem {
  /// There must be at least one plane.
  UnpoolProblem(const UnpoolGeometry& geometry, const UnpoolTensors& tensors);

  /// Where an element lies in its plane. The index is in range.
  int64_t element_offset(int64_t index) const {
    int64_t offset = 0;
    for (int level = elements.depth() - 1; level > 0; --level) {
      offset += index % elements[level].count * elements[level].stride.target;
      index /= elements[level].count;
    }
    return elements.depth() == 0 ? 0 : offset + index * elements[0].stride.target;
  }

  /// Calls `visit(Word(), IndexType(), lane_stride, locate)` for a nest from `points_of`.
  /// `lane_stride()` is its innermost stride, and `locate` does what `element_offset` does. Dense
  /// tensors get constant strides and no division, without which the loops run out of registers.
  template <class Visit>
  void specialize(const Nest& nest, DType index_type, const Visit& visit) const {
    const Offsets stride = nest.lanes().stride;
    const auto locate_evenly = [apart = elements.lanes().stride.target](int64_t index) {
      return index * apart;
    };
    for_word_type(element_bytes, [&]<class Word>(Word word) {
      for_indices_type(index_type, [&]<class T>(T type) {
        const auto along_points = [] { return Offsets{sizeof(Word), 0, sizeof(T), 0}; };
        const auto along_planes = [] { return Offsets{sizeof(Word), sizeof(Word), sizeof(T), 1}; };
        if (elements.depth() <= 1) {
          if (stride == along_points()) return visit(word, type, along_points, locate_evenly);
          if (stride == along_planes()) return visit(word, type, along_planes, locate_evenly);
        }
        visit(
            word, type, [stride] { return stride; },
            [this](int64_t index) { return element_offset(index); });
      });
    });
  }

  /// Walks a tile's points: in row-major order within each plane, and otherwise in the order of
  /// memory. The value stream numbers the planes. A plane must have points.
  Nest points_of(const Box& box) const;

  /// The tiles, of at most `max_planes`. Planes that share cache lines stay together unless
  /// threads would go idle, so tiles depend on the thread count; results do not depend on tiles.
  Index choose_tile(int64_t max_planes, const Override& override, const Executor& executor) const;

  Tiling tiling(const Index& tile) const {
    return {planes.depth(), {{}, loop_counts(planes)}, tile};
  }

  /// An estimate of the time for the whole problem.
  double cycles() const;

  int64_t element_bytes;
  int64_t point_count;
  int64_t element_count;
  /// Over N and C, in the unpooled tensor's memory order.
  Nest planes;
  /// How many of those loops lie outside a plane's elements. The others are interleaved with them.
  int outer_levels = 0;
  /// Over one plane in row-major order: of the pooled tensor and indices, and of the unpooled one.
  Nest points;
  Nest elements;
};

}  // namespace poolkit::cpu
