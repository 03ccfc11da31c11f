// A border map cuts each axis into segments, along which the source moves by -1, 0 or 1. One
// segment of each axis makes a piece, which is a strided copy.

#include "cpu/window/filter/key_loader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/base/words.h"
#include "cpu/simd/convert.h"
#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {
namespace {

struct BorderSegment {
  int64_t count;
  // -1 for constant or ignored elements.
  int64_t source;
  int64_t step;
};

// The longest segment from `first` that ends by `end`.
BorderSegment segment_at(const FilterAxis& axis, int64_t first, int64_t end) {
  if (is_below(first, axis.input)) return {std::min(end, axis.input) - first, first, 1};
  const int64_t most = (first < 0 ? std::min<int64_t>(end, 0) : end) - first;
  const int64_t source = source_coordinate(axis, first);
  if (source < 0) return {most, source, 0};
  const int64_t step = std::clamp<int64_t>(source_coordinate(axis, first + 1) - source, -1, 1);
  int64_t count = 1;
  while (count < most && source_coordinate(axis, first + count) == source + count * step) ++count;
  return {count, source, step};
}

bool is_inside(const FilterProblem& problem, const Box& padded, int axis) {
  return padded.begin[axis] >= 0 && padded.begin[axis] + padded.count[axis] <= problem.input[axis];
}

// Whether each window has the tap that falls on its own element.
bool holds_own_element(const FilterProblem& problem) {
  int64_t position = 0;
  for (const FilterAxis& axis : problem.axes) {
    if (!is_below(axis.before, axis.window)) return false;
    if (!problem.footprint.empty()) position = position * axis.window + axis.before;
  }
  return problem.footprint.empty() || problem.footprint[position] != 0;
}

void fill_box(int rank, const Index& count, uint64_t bits, const StridedView& target) {
  alignas(uint64_t) std::array<std::byte, sizeof(uint64_t)> element{};
  const TypedPointer source{element.data(), target.origin.dtype, element.data() + element.size()};
  store_element(bits, source, 0);
  convert(rank, count, {source, {}}, target);
}

}  // namespace

struct KeyLoader::Load {
  const FilterTensors<TypedPointer>& tensors;
  Box padded;
  StridedView keys;
  StridedView marks;
  bool has_marks = false;
  bool has_nan = false;
};

struct KeyLoader::Piece {
  enum class Kind { elements, constant, ignored };

  /// In the tile.
  Box box;
  Index source{};
  Index step{};
  Kind kind = Kind::elements;
};

KeyLoader::KeyLoader(const FilterProblem& problem)
    : problem_(problem), format_(problem.desc), skipped_key_(format_.ones) {
  if (!is_extreme(problem.desc)) return;
  // The keys below that of an infinity are NaNs.
  skipped_key_ = format_.is_float() ? format_.ones ^ format_.sign ^ format_.infinity : 0;
  counts_ignored_ = problem.skips_elements() || min_valid_elements(problem.desc) > 1 ||
                    !holds_own_element(problem);
}

bool KeyLoader::may_screen() const {
  const auto ignores = [](const FilterAxis& axis) {
    return axis.border == Border::ignore && meets_border(axis);
  };
  return format_.is_float() || problem_.skips_elements() ||
         (counts_ignored_ && std::ranges::any_of(problem_.axes, ignores));
}

Box KeyLoader::padded(const Box& outputs) const {
  Box box{{}, problem_.reach(outputs.count)};
  for (int i = 0; i < problem_.rank(); ++i) {
    box.begin[i] = outputs.begin[i] * problem_.axes[i].stride - problem_.axes[i].before;
  }
  return box;
}

const std::byte* KeyLoader::in_place(const TypedPointer& x, const Box& outputs) const {
  const int rank = problem_.rank();
  const Index& stride = problem_.stride.x;
  if (!keys_are_elements() || problem_.skips_elements() || stride[rank - 1] != 1) return nullptr;
  const Box box = padded(outputs);
  int64_t highest = 0;
  for (int i = 0; i < rank; ++i) {
    if (!is_inside(problem_, box, i)) return nullptr;
    highest += (box.begin[i] + (stride[i] > 0 ? box.count[i] - 1 : 0)) * stride[i];
  }
  if (x.end - x.plus(highest + 1).data < kLoadSlack) return nullptr;
  return x.plus(dot(rank, box.begin, stride)).data;
}

Screened KeyLoader::load(const FilterTensors<TypedPointer>& tensors, const Box& outputs,
                         const KeyBuffers& buffers) const {
  const int rank = problem_.rank();
  const Box box = padded(outputs);
  const int64_t count = volume(rank, box.count);
  const TypedPointer marks{reinterpret_cast<std::byte*>(buffers.valid), DType::boolean};
  Load load{tensors, box, dense_view(rank, buffers.keys, box), dense_view(rank, marks, box),
            problem_.has_mask};
  for (int i = 0; i < rank && counts_ignored_; ++i) {
    load.has_marks |= problem_.axes[i].border == Border::ignore && !is_inside(problem_, box, i);
  }
  if (load.has_marks) std::memset(buffers.valid, 0, count);
  Piece piece;
  load_pieces(load, 0, piece);

  if (!load.has_marks) {
    if (!load.has_nan && !problem_.desc.sentinel && !format_.merges_zeros) return {};
    std::memset(buffers.valid, 0, count);
  }
  return screen_keys(
      {format_, count, buffers.keys.data, skipped_key_, buffers.valid, buffers.nans});
}

void KeyLoader::load_pieces(Load& load, int axis, Piece& piece) const {
  if (axis == problem_.rank()) return load_piece(load, piece);
  const FilterAxis& along = problem_.axes[axis];
  const Piece::Kind outer = piece.kind;
  const Piece::Kind outside =
      along.border == Border::ignore ? Piece::Kind::ignored : Piece::Kind::constant;
  const int64_t first = load.padded.begin[axis];
  for (int64_t done = 0; done < load.padded.count[axis]; done += piece.box.count[axis]) {
    const BorderSegment segment = segment_at(along, first + done, first + load.padded.count[axis]);
    piece.box.begin[axis] = done;
    piece.box.count[axis] = segment.count;
    piece.source[axis] = segment.source;
    piece.step[axis] = segment.step;
    piece.kind = segment.source < 0 ? std::max(outer, outside) : outer;
    load_pieces(load, axis + 1, piece);
  }
}

void KeyLoader::load_piece(Load& load, const Piece& piece) const {
  const int rank = problem_.rank();
  const Index& count = piece.box.count;
  const StridedView keys = load.keys.from(rank, piece.box.begin);
  if (piece.kind == Piece::Kind::constant) {
    load.has_nan |= format_.is_nan(problem_.desc.fill);
    return fill_box(rank, count, format_.key_of(problem_.desc.fill), keys);
  }
  if (piece.kind == Piece::Kind::ignored) {
    return counts_ignored_ ? fill_box(rank, count, 1, load.marks.from(rank, piece.box.begin))
                           : fill_box(rank, count, skipped_key_, keys);
  }
  const auto source_in = [&](const TypedPointer& origin, const Index& stride) {
    StridedView view = StridedView{origin, stride}.from(rank, piece.source);
    for (int i = 0; i < rank; ++i) view.stride[i] *= piece.step[i];
    return view;
  };
  const StridedView x = source_in(load.tensors.x, problem_.stride.x);
  load.has_nan |= encode_keys(format_, x.origin.data, keys.origin.data,
                              copy_nest(rank, count, x.stride, keys.stride));
  if (problem_.has_mask) {
    convert(rank, count, source_in(load.tensors.mask, problem_.stride.mask),
            load.marks.from(rank, piece.box.begin));
  }
}

}  // namespace poolkit::cpu
