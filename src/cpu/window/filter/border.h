// The padded coordinates that a tile reaches, as strided pieces of x.
//
// A border map cuts each axis into segments, along which the source moves by -1, 0 or 1. One
// segment of each axis makes a piece.
#pragma once

#include <algorithm>

#include "cpu/base/words.h"
#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

struct BorderSegment {
  int64_t count;
  /// -1 for constant or ignored elements.
  int64_t source;
  int64_t step;
};

/// The longest segment from the padded coordinate `first` that ends by `end`.
inline BorderSegment segment_at(const FilterAxis& axis, int64_t first, int64_t end) {
  if (is_below(first, axis.input)) return {std::min(end, axis.input) - first, first, 1};
  const int64_t most = (first < 0 ? std::min<int64_t>(end, 0) : end) - first;
  const int64_t source = source_coordinate(axis, first);
  if (source < 0) return {most, source, 0};
  const int64_t step = std::clamp<int64_t>(source_coordinate(axis, first + 1) - source, -1, 1);
  int64_t count = 1;
  while (count < most && source_coordinate(axis, first + count) == source + count * step) ++count;
  return {count, source, step};
}

/// The padded coordinates that a box of outputs reaches.
inline Box padded_box(const FilterProblem& problem, const Box& outputs) {
  Box box{{}, problem.reach(outputs.count)};
  for (int i = 0; i < problem.rank(); ++i) {
    box.begin[i] = outputs.begin[i] * problem.axes[i].stride - problem.axes[i].before;
  }
  return box;
}

struct BorderPiece {
  /// Where axes differ, the later kind holds.
  enum class Kind { elements, constant, ignored };

  /// The piece's elements in x or in the mask, from its first corner.
  StridedView source_in(int rank, const TypedPointer& origin, const Index& stride) const {
    StridedView view = StridedView{origin, stride}.from(rank, source);
    for (int i = 0; i < rank; ++i) view.stride[i] *= step[i];
    return view;
  }

  /// Counted from the corner of the padded box.
  Box box;
  Index source{};
  Index step{};
  Kind kind = Kind::elements;
};

/// Visits the pieces that share `piece`'s segments along the axes before `axis`.
template <class Visit>
void visit_pieces_from(int axis, const FilterProblem& problem, const Box& padded,
                       BorderPiece& piece, const Visit& visit) {
  using Kind = BorderPiece::Kind;
  if (axis == problem.rank()) return visit(piece);
  const FilterAxis& along = problem.axes[axis];
  const Kind outer = piece.kind;
  const Kind outside = along.border == Border::ignore ? Kind::ignored : Kind::constant;
  const int64_t first = padded.begin[axis];
  for (int64_t done = 0; done < padded.count[axis]; done += piece.box.count[axis]) {
    const BorderSegment segment = segment_at(along, first + done, first + padded.count[axis]);
    piece.box.begin[axis] = done;
    piece.box.count[axis] = segment.count;
    piece.source[axis] = segment.source;
    piece.step[axis] = segment.step;
    piece.kind = segment.source < 0 ? std::max(outer, outside) : outer;
    visit_pieces_from(axis + 1, problem, padded, piece, visit);
  }
}

/// Calls `visit(piece)` for each piece of the padded box of `outputs`.
template <class Visit>
void for_each_piece(const FilterProblem& problem, const Box& outputs, const Visit& visit) {
  BorderPiece piece;
  visit_pieces_from(0, problem, padded_box(problem, outputs), piece, visit);
}

}  // namespace poolkit::cpu
