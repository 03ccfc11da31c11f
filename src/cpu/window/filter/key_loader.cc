#include "cpu/window/filter/key_loader.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/base/words.h"
#include "cpu/simd/convert.h"
#include "cpu/window/filter/border.h"
#include "cpu/window/filter/selection.h"

namespace poolkit::cpu {
namespace {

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

KeyLoader::KeyLoader(const FilterProblem& problem)
    : problem_(problem), format_(problem.desc), skipped_key_(format_.ones) {
  if (!is_extreme(problem.desc)) return;
  skipped_key_ = format_.lowest_key;
  counts_ignored_ = problem.skips_elements() || min_valid_elements(problem.desc) > 1 ||
                    !holds_own_element(problem);
}

bool KeyLoader::may_skip() const {
  const auto ignores = [](const FilterAxis& axis) {
    return axis.border == Border::ignore && meets_border(axis);
  };
  return problem_.skips_elements() ||
         (counts_ignored_ && std::ranges::any_of(problem_.axes, ignores));
}

const std::byte* KeyLoader::in_place(const TypedPointer& x, const Box& outputs) const {
  const int rank = problem_.rank();
  const Index& stride = problem_.stride.x;
  if (!keys_are_elements() || problem_.skips_elements() || stride[rank - 1] != 1) return nullptr;
  const Box box = padded_box(problem_, outputs);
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
  const FilterDesc& desc = problem_.desc;
  const Box box = padded_box(problem_, outputs);
  const int64_t count = volume(rank, buffers.extents);
  const StridedView all_keys{buffers.keys, dense_strides(rank, buffers.extents)};
  const StridedView all_marks{{reinterpret_cast<std::byte*>(buffers.valid), DType::boolean},
                              all_keys.stride};
  bool has_marks = problem_.has_mask;
  for (int i = 0; i < rank && counts_ignored_; ++i) {
    has_marks |= problem_.axes[i].border == Border::ignore && !is_inside(problem_, box, i);
  }
  if (has_marks) std::memset(buffers.valid, 0, count);

  bool has_nan = false;
  for_each_piece(problem_, outputs, [&](const BorderPiece& piece) {
    const Index& extents = piece.box.count;
    const StridedView keys = all_keys.from(rank, piece.box.begin);
    const auto marks = [&] { return all_marks.from(rank, piece.box.begin); };
    if (piece.kind == BorderPiece::Kind::constant) {
      has_nan |= format_.is_nan(desc.fill);
      return fill_box(rank, extents, format_.key_of(desc.fill), keys);
    }
    if (piece.kind == BorderPiece::Kind::ignored) {
      return counts_ignored_ ? fill_box(rank, extents, 1, marks())
                             : fill_box(rank, extents, skipped_key_, keys);
    }
    const StridedView x = piece.source_in(rank, tensors.x, problem_.stride.x);
    has_nan |= encode_keys(format_, x.origin.data, keys.origin.data,
                           copy_nest(rank, extents, x.stride, keys.stride));
    if (problem_.has_mask) {
      convert(rank, extents, piece.source_in(rank, tensors.mask, problem_.stride.mask), marks());
    }
  });

  if (!has_marks && !has_nan && !desc.sentinel && !format_.merges_zeros) return {};
  return screen_keys({format_, count, buffers.keys.data, skipped_key_, has_marks, buffers.valid,
                      may_mark_nans() ? buffers.nans : nullptr});
}

}  // namespace poolkit::cpu
