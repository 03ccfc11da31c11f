#include "torch/taps.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <new>
#include <stdexcept>

#include "torch/boxing.h"
#include "torch/formats.h"
#include "torch/threads.h"
#include "torch/translate.h"
#include "torch/windows.h"

namespace poolkit::pytorch {
namespace {

constexpr int64_t kMaxRun = 128;
constexpr int64_t kElementsInAPiece = 1 << 12;
constexpr int64_t kMinElementsPerTask = 1 << 15;

std::atomic<uint64_t> scatters{0};

// For the batch, the channels and three spatial axes.
using FiveAxes = std::array<int64_t, 5>;

FiveAxes on_five_axes(IntList values, size_t rank, int64_t missing) {
  FiveAxes five;
  five.fill(missing);
  std::copy_backward(values.begin(), values.end() - rank, five.begin() + 2);
  std::ranges::copy(values.last(rank), five.end() - rank);
  return five;
}

// Up to `kMaxRun` results that are adjacent in the indices.
struct Run {
  /// Where the first is in the indices, and in the other tensor of results.
  int64_t first;
  int64_t offset;
  /// The place of its window.
  uint64_t window;
  int64_t count;
};

// Visits dense compact indices in the order of memory. One table, of where the results of a run are
// from its first, serves all runs, so short rows and small planes cost no more than long ones.
//
// A place is a position in a plane, or with `counts_channels` an offset in a dense piece of `x`.
// Places are unsigned, so that those of a wrong call wrap around.
class TapWalk {
 public:
  /// The other tensor has the shape of the indices, and its own strides.
  TapWalk(const Windows& windows, const Operand& x, const Operand& other, bool channels_last,
          bool counts_channels) {
    const FiveAxes input = on_five_axes(x.shape, windows.size(), 1);
    const FiveAxes counts = on_five_axes(other.shape, windows.size(), 1);
    const FiveAxes strides = on_five_axes(other.strides, windows.size(), 0);
    samples_ = counts[0];
    sample_stride_ = strides[0];
    const size_t depth = channels_last ? 0 : 1;
    uint64_t pitch = channels_last && counts_channels ? counts[1] : 1;
    tap_places_.fill(uint64_t{1} << 62);
    tap_places_[0] = 0;
    int64_t taps = 1;
    for (size_t axis = windows.size(), spatial = 2; axis-- > 0; --spatial) {
      const WindowAxis& window = windows[axis];
      for (int64_t tap = taps; tap < taps * window.extent; ++tap) {
        tap_places_[tap] = tap_places_[tap - taps] + (window.dilation * pitch);
      }
      taps *= window.extent;
      loops_[depth + spatial] = {counts[2 + spatial], strides[2 + spatial], window.stride * pitch};
      origin_ -= window.padding * pitch;
      pitch *= input[2 + spatial];
    }
    const uint64_t channel_step = channels_last ? 1 : pitch;
    loops_[channels_last ? 3 : 0] = {counts[1], strides[1], counts_channels ? channel_step : 0};
    for (size_t i = 3; i-- > 0;) loops_[i].results = loops_[i + 1].results * loops_[i + 1].count;
    const int64_t plane = input[2] * input[3] * input[4];
    sample_size_ = plane * counts[1];
    // Planes that fit the cache together are a piece. Where the channels are last, a sample is one.
    step_size_ = channels_last ? 0 : plane;
    piece_steps_ = channels_last ? loops_[0].count : (kElementsInAPiece / (plane + 1)) + 1;
    make_table();
  }

  /// Calls `start(first, size)` for each piece of a dense `x`, which returns the `visit(run)` for
  /// the results that belong to it. Pieces may be on different threads.
  template <class Start>
  void for_each_piece(const Start& start) const {
    const Loop& outer = loops_[0];
    const int64_t in_a_sample = (outer.count + piece_steps_ - 1) / piece_steps_;
    const auto walk_piece = [&](int64_t piece) {
      const int64_t sample = piece / in_a_sample;
      const int64_t step = piece % in_a_sample * piece_steps_;
      const int64_t steps = std::min(piece_steps_, outer.count - step);
      const Run run{((sample * outer.count) + step) * outer.results,
                    (sample * sample_stride_) + (step * outer.stride), origin_, 0};
      const int64_t size = step_size_ > 0 ? steps * step_size_ : sample_size_;
      walk(0, steps, run, start((sample * sample_size_) + (step * step_size_), size));
    };
    const int64_t max_tasks = samples_ * sample_size_ / kMinElementsPerTask;
    for_each_range(samples_ * in_a_sample, max_tasks, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) walk_piece(piece);
    });
  }

  uint64_t place(const Run& run, int64_t i, uint8_t tap) const {
    return run.window + windows_[i] + tap_places_[tap];
  }
  int64_t offset(const Run& run, int64_t i) const { return run.offset + offsets_[i]; }

 private:
  struct Loop {
    int64_t count = 1;
    /// What one step adds to the offset, to the window's place and to the count of results.
    int64_t stride = 0;
    uint64_t window_step = 0;
    int64_t results = 1;
  };

  void make_table() {
    offsets_[0] = 0;
    windows_[0] = 0;
    for (run_loop_ = 3;; --run_loop_) {
      const Loop& loop = loops_[run_loop_];
      run_steps_ = std::min(loop.count, kMaxRun / loop.results);
      for (int64_t i = loop.results; i < run_steps_ * loop.results; ++i) {
        offsets_[i] = offsets_[i - loop.results] + loop.stride;
        windows_[i] = windows_[i - loop.results] + loop.window_step;
      }
      if (run_steps_ < loop.count || run_loop_ == 0) return;
    }
  }

  template <class Visit>
  void walk(size_t level, int64_t count, Run run, const Visit& visit) const {
    const Loop& loop = loops_[level];
    const int64_t steps = level == run_loop_ ? run_steps_ : 1;
    for (int64_t i = 0; i < count; i += steps) {
      if (level == run_loop_) {
        run.count = std::min(steps, count - i) * loop.results;
        visit(run);
      } else {
        walk(level + 1, loops_[level + 1].count, run, visit);
      }
      run.first += steps * loop.results;
      run.offset += steps * loop.stride;
      run.window += steps * loop.window_step;
    }
  }

  /// Over a sample, from the outermost on.
  std::array<Loop, 4> loops_{};
  int64_t samples_;
  int64_t sample_stride_;
  int64_t sample_size_;
  /// The elements of `x` in a step of the outermost loop, or 0 if it cannot be cut.
  int64_t step_size_;
  int64_t piece_steps_;
  uint64_t origin_ = 0;
  /// A run is so many steps of this loop.
  size_t run_loop_ = 0;
  int64_t run_steps_ = 0;
  std::array<int64_t, kMaxRun> offsets_;
  std::array<uint64_t, kMaxRun> windows_;
  std::array<uint64_t, 256> tap_places_;
};

// Whether `taps` has the shape that the windows give. Only a batch may be empty.
bool fit_together(const Windows& windows, const Operand& x, const Operand& taps, bool ceil_mode) {
  const size_t rank = x.shape.size();
  if (taps.shape.size() != rank || rank <= windows.size() || rank > windows.size() + 2)
    return false;
  const size_t leading = rank - windows.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t extent = x.shape[axis];
    const int64_t count =
        axis < leading ? extent : windows[axis - leading].count(extent, ceil_mode);
    if (count != taps.shape[axis] || (count == 0 && axis + windows.size() + 1 >= rank))
      return false;
  }
  return true;
}

Tensor widen_on_cpu(const TapWalk& walk, const Tensor& taps, const Operand& layout) {
  Tensor indices = Tensor::allocate({layout.shape, layout.strides, DType::int64, layout.device});
  if (!indices.is_defined()) throw std::bad_alloc();
  const auto* source = static_cast<const uint8_t*>(taps.data());
  auto* target = static_cast<uint64_t*>(indices.mutable_data());
  walk.for_each_piece([&](int64_t /*first*/, int64_t /*size*/) {
    return [&](const Run run) {
      for (int64_t i = 0; i < run.count; ++i) {
        target[run.first + i] = walk.place(run, i, source[run.first + i]);
      }
    };
  });
  return indices;
}

// In Python, where ops can be written for any device, and for tracers and transforms to see.
Tensor widen_with_ops(const Tensor& taps, const Tensor& x, const Windows& windows) {
  const auto list = [&](int64_t WindowAxis::* field) { return box(windows.values(field)); };
  std::array stack{taps.box(),
                   x.box(),
                   list(&WindowAxis::extent),
                   list(&WindowAxis::stride),
                   list(&WindowAxis::padding),
                   list(&WindowAxis::dilation)};
  if (stable.call_dispatcher("poolkit_private::widen_indices", "", stack.data(), kStableVersion)) {
    throw std::runtime_error("poolkit could not convert a max pool's one-byte indices to int64");
  }
  return Tensor::unbox(stack[0]);
}

template <class T>
void add_run(const TapWalk& walk, const Run run, const uint8_t* taps, const T* dy, T* dx,
             uint64_t size) {
  const auto add = [=](uint64_t place, T value) {
    if (place < size) dx[place] += value;
  };
  taps += run.first;
  int64_t i = 0;
  // A load may wait for the addresses of earlier stores, so several are found before one is used.
  constexpr int kGroup = 4;
  for (; i + kGroup <= run.count; i += kGroup) {
    std::array<uint64_t, kGroup> places;
    std::array<T, kGroup> values;
    for (int j = 0; j < kGroup; ++j) {
      places[j] = walk.place(run, i + j, taps[i + j]);
      values[j] = dy[walk.offset(run, i + j)];
    }
    for (int j = 0; j < kGroup; ++j) add(places[j], values[j]);
  }
  for (; i < run.count; ++i) add(walk.place(run, i, taps[i]), dy[walk.offset(run, i)]);
}

template <class T>
void scatter(const TapWalk& walk, const uint8_t* taps, const void* dy, void* dx) {
  walk.for_each_piece([&](int64_t first, int64_t size) {
    T* piece = static_cast<T*>(dx) + first;
    std::memset(piece, 0, size * sizeof(T));
    return [=, &walk](const Run run) {
      add_run(walk, run, taps, static_cast<const T*>(dy), piece, size);
    };
  });
}

}  // namespace

Tensor widen_indices(const AtenOp& op, KeySet keys, const Tensor& taps, const Tensor& x,
                     const Arguments& arguments) {
  const std::optional<Windows> windows = Windows::read(op, arguments);
  if (!windows || !windows->fit_a_byte()) return {};
  if (plain_device(keys) == Key::cpu) {
    const std::optional<Operand> input = x.operand();
    const Operand layout = *taps.operand();
    if (!input || !fit_together(*windows, *input, layout, arguments.ceil_mode)) return {};
    for (const bool channels_last : {false, true}) {
      if (!is_dense(layout, channels_last) ||
          (channels_last && layout.shape.size() < op.rank + 2)) {
        continue;
      }
      return widen_on_cpu(TapWalk(*windows, *input, layout, channels_last, false), taps, layout);
    }
  }
  return widen_with_ops(taps, x, *windows);
}

Tensor scatter_gradient(const AtenOp& op, const Inputs<const Tensor*>& tensors,
                        const Operands& operands, const Arguments& arguments) {
  const auto& [x, dy, taps] = operands;
  const std::optional<Windows> windows = Windows::read(op, arguments);
  if (!windows || !windows->fit_a_byte() || !are_acceptable(op, operands) || !x->device.is_cpu() ||
      (x->dtype != DType::float32 && x->dtype != DType::float64) ||
      !fit_together(*windows, *x, *taps, arguments.ceil_mode) || !tensors.dy->is_aligned()) {
    return {};
  }
  const std::optional<bool> channels_last = results_are_channels_last(op, *x);
  if (!channels_last || !is_dense(*taps, *channels_last)) return {};
  Tensor dx =
      Tensor::allocate({x->shape, dense_strides(x->shape, *channels_last), x->dtype, x->device});
  if (!dx.is_defined()) return {};
  const TapWalk walk(*windows, *x, *dy, *channels_last, true);
  const auto add_up = x->dtype == DType::float32 ? scatter<float> : scatter<double>;
  add_up(walk, static_cast<const uint8_t*>(tensors.indices->data()), tensors.dy->data(),
         dx.mutable_data());
  scatters.fetch_add(1, std::memory_order_relaxed);
  return dx;
}

uint64_t scatter_count() { return scatters; }

}  // namespace poolkit::pytorch
