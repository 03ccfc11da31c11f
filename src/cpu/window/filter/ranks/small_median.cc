// These medians take about as long as a copy, so they go straight from x to y, without keys. Rows
// beyond the border are only pointers. The few columns whose windows cross it are gathered.

#include "cpu/window/filter/ranks/simd/small_median.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/base/tiling.h"
#include "cpu/window/filter/key_types.h"
#include "cpu/window/filter/ranks/ranks.h"
#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {
namespace {

constexpr int64_t kMaxChannels = 64;
constexpr int64_t kMaxTileRows = 128;
constexpr int kMaxWindow = 5;
// The state of a tile's columns may outgrow L1 a little, since short rows stream poorly.
constexpr int64_t kMaxStateBytes = 64 << 10;

class SmallMedianKernel final : public FilterKernel {
 public:
  SmallMedianKernel(const FilterProblem& problem, int vertical, int horizontal,
                    std::unique_ptr<FilterKernel> with_nans)
      : problem_(problem),
        vertical_(vertical),
        horizontal_(horizontal),
        window_(static_cast<int>(problem.window[vertical])),
        bytes_(size_of(problem.desc.dtype)),
        channels_(problem.stride.x[horizontal]),
        with_nans_(std::move(with_nans)) {
    const FilterAxis& axis = problem.axes[horizontal];
    interior_ = (axis.input - window_ + 1) * channels_;
    add_edge(0, axis.before);
    add_edge(axis.before + axis.input - window_ + 1, axis.input);

    tile_.fill(1);
    tile_[vertical] = even_part(problem.output[vertical], kMaxTileRows);
    tile_[horizontal] = even_part(interior_ / min_length(),
                                  kMaxStateBytes / median_state_rows(window_) / kMinMedianRowBytes);
    tile_ = overridden_tile(horizontal + 1, tile_, problem.override);
  }

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    // The horizontal axis counts pieces of a row's interior, of which the last may be longer.
    Box whole{{}, problem_.output};
    whole.count[horizontal_] = interior_ / min_length();
    const double cycles = window_ * window_ * bytes_ / 40.0 *
                          static_cast<double>(volume(problem_.rank(), problem_.output));
    size_t scratch = 0;
    for (const int64_t elements : buffer_sizes()) scratch += scratch_bytes(elements, dtype());
    std::atomic<bool> has_nan = false;
    const Status status = for_each_tile(
        Tiling(horizontal_ + 1, whole, tile_),
        {overridden_cycles(cycles, problem_.override), scratch, problem_.tensor_bytes}, executor,
        [&](const Box& box, std::byte* memory) {
          if (!has_nan && !run_tile(tensors, box, memory)) has_nan = true;
        });
    return status.ok() && has_nan ? with_nans_->run(tensors, executor) : status;
  }

 private:
  enum Buffer { kState, kFill, kEdges, kEdgeResults, kBuffers };
  using Buffers = std::array<TypedPointer, kBuffers>;
  using Rows = std::array<const std::byte*, kMaxTileRows + kMaxWindow - 1>;

  struct EdgeResult {
    int64_t from;
    int64_t to;
  };

  DType dtype() const { return problem_.desc.dtype; }
  int64_t min_length() const { return kMinMedianRowBytes / bytes_; }
  int64_t halo() const { return (window_ - 1) * channels_; }
  int64_t edge_length() const { return std::max(std::ssize(edge_sources_) - halo(), min_length()); }

  // Appends what the pixels from `first` to `end` take to the gathered row.
  void add_edge(int64_t first, int64_t end) {
    const FilterAxis& axis = problem_.axes[horizontal_];
    for (int64_t pixel = first; pixel < end + window_ - 1; ++pixel) {
      const int64_t source = source_coordinate(axis, pixel - axis.before);
      for (int64_t channel = 0; channel < channels_; ++channel) {
        if (pixel < end)
          edge_results_.push_back({std::ssize(edge_sources_), pixel * channels_ + channel});
        edge_sources_.push_back(source < 0 ? -1 : source * channels_ + channel);
      }
    }
  }

  std::array<int64_t, kBuffers> buffer_sizes() const {
    const int64_t longest =
        std::max(tile_[horizontal_] * min_length(), edge_length()) + min_length();
    return {median_state_rows(window_) * longest, longest + halo(),
            (tile_[vertical_] + window_ - 1) * (edge_length() + halo()),
            tile_[vertical_] * edge_length()};
  }

  // Returns false if it meets a NaN.
  bool run_tile(const FilterTensors<TypedPointer>& tensors, const Box& box,
                std::byte* memory) const {
    Scratch scratch(memory);
    Buffers buffers;
    std::ranges::transform(buffer_sizes(), buffers.begin(),
                           [&](int64_t elements) { return scratch.take(elements, dtype()); });
    Index corner = box.begin;
    corner[horizontal_] = 0;
    const TypedPointer y = tensors.y.plus(dot(horizontal_, corner, problem_.stride.y));
    corner[vertical_] = 0;
    const TypedPointer x = tensors.x.plus(dot(horizontal_, corner, problem_.stride.x));

    const FilterAxis& axis = problem_.axes[vertical_];
    const int64_t rows = box.count[vertical_];
    Rows sources;
    for (int64_t row = 0; row < rows + window_ - 1; ++row) {
      const int64_t source = source_coordinate(axis, box.begin[vertical_] + row - axis.before);
      sources[row] = source < 0 ? nullptr : x.plus(source * problem_.stride.x[vertical_]).data;
    }

    const int64_t first = box.begin[horizontal_] * min_length();
    int64_t length = box.count[horizontal_] * min_length();
    if (interior_ - first - length < min_length()) length = interior_ - first;
    return for_key_type(bytes_, [&]<class Word>(Word) {
      return do_interior<Word>(sources, rows, first, length, y, buffers) &&
             (first > 0 || do_edges<Word>(sources, rows, y, buffers));
    });
  }

  template <class Word>
  bool do_interior(Rows sources, int64_t rows, int64_t first, int64_t length, const TypedPointer& y,
                   const Buffers& buffers) const {
    if (problem_.axes[vertical_].border == Border::constant)
      std::fill_n(buffers[kFill].as<Word>(), length + halo(),
                  static_cast<Word>(problem_.desc.fill));
    for (const std::byte*& source : std::span(sources).first(rows + window_ - 1))
      source = source ? source + first * bytes_ : buffers[kFill].data;
    const int64_t left = problem_.axes[horizontal_].before * channels_;
    return small_medians({window_, dtype(), rows, length, channels_, sources.data(),
                          y.plus(left + first).data, problem_.stride.y[vertical_],
                          buffers[kState].data});
  }

  template <class Word>
  bool do_edges(Rows sources, int64_t rows, const TypedPointer& y, const Buffers& buffers) const {
    const auto fill = static_cast<Word>(problem_.desc.fill);
    const int64_t length = edge_length();
    Word* gathered = buffers[kEdges].as<Word>();
    std::fill_n(gathered, (rows + window_ - 1) * (length + halo()), 0);
    for (const std::byte*& source : std::span(sources).first(rows + window_ - 1)) {
      const auto* row = reinterpret_cast<const Word*>(source);
      for (Word* to = gathered; const int64_t from : edge_sources_)
        *to++ = row && from >= 0 ? row[from] : fill;
      source = reinterpret_cast<const std::byte*>(gathered);
      gathered += length + halo();
    }
    if (!small_medians({window_, dtype(), rows, length, channels_, sources.data(),
                        buffers[kEdgeResults].data, length, buffers[kState].data})) {
      return false;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Word* results = buffers[kEdgeResults].as<Word>() + row * length;
      Word* target = y.as<Word>() + row * problem_.stride.y[vertical_];
      for (const auto [from, to] : edge_results_) target[to] = results[from];
    }
    return true;
  }

  const FilterProblem& problem_;
  int vertical_;
  int horizontal_;
  int window_;
  int bytes_;
  int64_t channels_;
  // The elements of a row whose windows cross no border.
  int64_t interior_ = 0;
  Index tile_{};
  // For each element of a gathered row, its place in the row of x, or -1 for the constant.
  std::vector<int64_t> edge_sources_;
  std::vector<EdgeResult> edge_results_;
  // Does the whole problem again if x has a NaN.
  std::unique_ptr<FilterKernel> with_nans_;
};

// Whether a row's pixels and their channels are adjacent in x and in y, and fill a vector.
bool has_dense_rows(const FilterProblem& problem, int horizontal) {
  const int last = problem.rank() - 1;
  const int64_t channels = horizontal == last ? 1 : problem.input[last];
  const auto is_dense = [&](const Index& stride) {
    return stride[last] == 1 && stride[horizontal] == channels;
  };
  const int64_t interior = problem.input[horizontal] - problem.window[horizontal] + 1;
  return horizontal >= last - 1 && is_dense(problem.stride.x) && is_dense(problem.stride.y) &&
         channels <= kMaxChannels &&
         interior * channels * size_of(problem.desc.dtype) >= kMinMedianRowBytes;
}

}  // namespace

std::unique_ptr<FilterKernel> small_median_kernel(const FilterProblem& problem) {
  const FilterDesc& desc = problem.desc;
  const AxisList axes = windowed_axes(problem);
  if (!is_sliding_rank(problem) || axes.size() != 2 || has_partial_windows(problem)) return nullptr;
  const int64_t window = problem.window[axes[0]];
  const bool is_small_median = (window == 3 || window == 5) && problem.window[axes[1]] == window &&
                               problem.footprint.empty() &&
                               min_valid_elements(desc) <= problem.taps &&
                               ranks_among(desc, problem.taps).low == problem.taps / 2;
  const bool has_lanes = desc.result_dtype == desc.dtype &&
                         (desc.dtype == DType::uint8 || desc.dtype == DType::uint16 ||
                          desc.dtype == DType::int16 || desc.dtype == DType::float32);
  if (!is_small_median || !has_lanes || !has_dense_rows(problem, axes[1])) return nullptr;
  std::unique_ptr<FilterKernel> with_nans;
  if (desc.dtype == DType::float32) {
    with_nans = network_kernel(problem);
    if (!with_nans) with_nans = ordinal_kernel(problem);
  }
  return std::make_unique<SmallMedianKernel>(problem, axes[0], axes[1], std::move(with_nans));
}

}  // namespace poolkit::cpu
