// The argmax: in one pass over channels for small windows, and otherwise as a maximum of keys.

#include "core/types.h"
#include "cpu/simd/convert.h"
#include "cpu/window/simd/keys.h"
#include "cpu/window/tasks/tasks.h"

namespace poolkit::cpu {
namespace {

// Fills a row-major table with `first` less the sum of `term(axis, i)` over the axes.
template <class T, class Term>
void fill_countdown(int rank, const Index& count, uint64_t first, const Term& term, T* table) {
  for (int axis = 0; axis < rank; ++axis) first -= term(axis, 0);
  table[0] = static_cast<T>(first);
  int64_t size = 1;
  for (int axis = rank - 1; axis >= 0; size *= count[axis--]) {
    const uint64_t start = term(axis, 0);
    for (int64_t i = 1; i < count[axis]; ++i) {
      const auto lower = static_cast<T>(term(axis, i) - start);
      T* copy = table + i * size;
      for (int64_t j = 0; j < size; ++j) copy[j] = static_cast<T>(table[j] - lower);
    }
  }
}

// A position counts from the tile's first element, in the units of the result: those of an index,
// or those of a tap number. Taking away that of the window's first tap then leaves the tap number.
class KeyStaging final : public Staging {
 public:
  KeyStaging(const WindowTask& task, const KeyFormat& format)
      : Staging(format.position_bytes(), task.index_bytes == 4 ? 8 : 1),
        codec(codec_for(format)),
        problem_(task.problem),
        format_(format),
        is_compact_(task.index_bytes == 1),
        stores_values_(task.stores_values) {}

  bool holds_positions_of(const Index& elements) const {
    uint64_t last = 0;
    for (int i = 0; i < problem_.rank(); ++i)
      last += position(i, std::max<int64_t>(elements[i] - 1, 0));
    return last < format_.first_position();
  }

  void load(const Tile& tile, const Box& piece, std::byte* lanes) const override {
    const int rank = problem_.rank();
    const auto fill = [&](auto* table) {
      const auto term = [&](int axis, int64_t i) {
        return position(axis, piece.begin[axis] + i - tile.elements.begin[axis]);
      };
      fill_countdown(rank, piece.count, format_.first_position(), term, table);
    };
    if (!tile.repeats) {
      format_.position_bytes() == 4 ? fill(reinterpret_cast<uint32_t*>(tile.per_element))
                                    : fill(reinterpret_cast<uint64_t*>(tile.per_element));
    }
    const StridedView x = tile.tensors.source.from(rank, piece.begin);
    codec.encode(format_, copy_nest(rank, piece.count, x.stride, dense_strides(rank, piece.count)),
                 x.origin.data, tile.per_element, lanes);
  }

  void store(const Tile& tile, std::byte* lanes) const override {
    const int rank = problem_.rank();
    const Box& outputs = tile.outputs;
    const Index dense = dense_strides(rank, outputs.count);
    if (stores_values_) {
      const StridedView y = tile.tensors.target.from(rank, outputs.begin);
      codec.decode_values(format_, copy_nest(rank, outputs.count, dense, y.stride), lanes,
                          y.origin.data);
    }
    const StridedView indices = tile.tensors.other.from(rank, outputs.begin);
    const Nest nest = copy_nest(rank, outputs.count, dense, indices.stride);
    if (!is_compact_) {
      const uint64_t origin =
          format_.first_position() + dot(rank, tile.elements.begin, problem_.index_stride);
      if (indices.origin.dtype == DType::int64)
        return codec.decode_indices(format_, nest, lanes, origin, indices.origin.as<int64_t>());
      const StridedView wide = dense_view(rank, {tile.per_output, DType::int64}, outputs);
      codec.decode_indices(format_, copy_nest(rank, outputs.count, dense, dense), lanes, origin,
                           wide.origin.as<int64_t>());
      return convert(rank, outputs.count, wide, indices);
    }
    auto* origins = reinterpret_cast<uint8_t*>(tile.per_output);
    const auto term = [&](int axis, int64_t i) {
      return position(
          axis, problem_.axes[axis].start(outputs.begin[axis] + i) - tile.elements.begin[axis]);
    };
    if (!tile.repeats) fill_countdown(rank, outputs.count, format_.first_position(), term, origins);
    codec.decode_taps(format_, nest, lanes, origins, indices.origin.as<uint8_t>());
  }

  const KeyCodec codec;

 private:
  uint64_t position(int axis, int64_t element) const {
    if (!is_compact_) return element * problem_.index_stride[axis];
    if (problem_.axes[axis].window == 1) return 0;
    return static_cast<uint64_t>(floor_divide(element, problem_.axes[axis].dilation)) *
           problem_.tap_stride[axis];
  }

  const WindowProblem& problem_;
  KeyFormat format_;
  bool is_compact_;
  bool stores_values_;
};

}  // namespace

Pipeline argmax_pipeline(const WindowProblem& problem, const Index& index_stride, int index_bytes,
                         bool stores_values) {
  const DType dtype = problem.dtype;
  const auto task = [&] {
    return WindowTask{
        .problem = problem,
        .axes = problem.axes,
        .stride = {problem.stride.x, stores_values ? problem.stride.y : index_stride, index_stride},
        .reduction = {},
        .index_bytes = index_bytes,
        .stores_values = stores_values};
  };
  if (is_floating(dtype) && index_bytes != 4) {
    WindowTask direct = task();
    const Axis& row = problem.axes.back();
    direct.along_rows = !row.untouched();
    direct.reduction = argmax_of(dtype, problem.desc.minimum, direct.along_rows ? row.stride : 0);
    direct.tap_use = TapUse::argmax;
    if (suits_direct(direct)) return Pipeline(std::move(direct));
  }

  // The shortest keys that hold a tile's positions.
  const int size = size_of(dtype);
  for (int bytes = size <= 2 ? 4 : 2 * size;; bytes *= size == 1 ? 4 : 2) {
    WindowTask staged = task();
    auto staging =
        std::make_unique<KeyStaging>(staged, KeyFormat{dtype, problem.desc.minimum, bytes});
    const KeyStaging& keys = *staging;
    staged.reduction = keys.codec.reduction;
    staged.staging = std::move(staging);
    Pipeline pipeline(std::move(staged));
    if (bytes == 16 ||
        keys.holds_positions_of(max_elements_under(problem.axes, pipeline.schedule().tile))) {
      return pipeline;
    }
  }
}

}  // namespace poolkit::cpu
