// The gradient of a global pool, from indices or of an average. With one window to a plane it is
// little more than a fill of dx, and no index can lie outside its window.

#include "cuda/runtime/launch.cuh"
#include "cuda/window/backward/grad_geometry.cuh"

namespace poolkit::cuda {
namespace {

constexpr int kGlobalThreads = 256;

// The gradients that the windows of adjacent lanes give to their elements.
template <class T, int kLanes>
struct WindowGrads {
  using Bits = Word<sizeof(T)>;

  __device__ Bits to(int lane, int element) const {
    return to_all || argmax[lane] == element ? terms[lane] : Bits{0};
  }

  Pack<Bits, kLanes> terms;
  Pack<int, kLanes> argmax;
  bool to_all;
};

template <class T>
struct GlobalWindows {
  GlobalWindows(const CanonicalGeometry& whole, const WindowCall& call)
      : geometry(whole, call),
        dy(reinterpret_cast<const T*>(call.data.y)),
        dx(reinterpret_cast<T*>(call.data.dx)),
        elements(whole.axes[kColumns].axis.input),
        divisor(
            static_cast<float>(call.desc.divisor != 0 ? call.desc.divisor : elements.divisor())) {}

  template <int kLanes>
  __device__ WindowGrads<T, kLanes> grads_at(const GradOffsets& origin) const {
    auto terms = load_input<Pack<T, kLanes>>(dy + origin.y);
    Pack<int, kLanes> argmax{};
    if (geometry.indices.data != nullptr) {
      argmax = geometry.indices.template any_positions_at<kLanes>(origin.index);
    } else {
      POOLKIT_UNROLL
      for (int i = 0; i < kLanes; ++i)
        terms[i] = convert<T>(average_grad_of(convert<float>(terms[i]), divisor));
    }
    return {cast_bits<Pack<Word<sizeof(T)>, kLanes>>(terms), argmax,
            geometry.indices.data == nullptr};
  }

  GradGeometry geometry;
  const T* dy;
  T* dx;
  Divider<int> elements;
  float divisor;
};

// A thread writes one lane, or 16 bytes of lanes, of every `threads_per_window`-th element.
template <class T, int kLanes>
struct GlobalLanes {
  static constexpr std::string_view kName = "global_fill_lanes";
  static constexpr int kThreads = kGlobalThreads;
  static constexpr int kElements = 8;

  __device__ void operator()(int64_t block) const {
    int rest = static_cast<int>(block) * kThreads + thread_index();
    if (rest >= items) return;
    const int pack = packs.take_remainder(rest);
    const int first = threads_per_window.take_remainder(rest);
    const GradOffsets origin = windows.geometry.origin(rest, pack * kLanes);
    const auto grads = windows.template grads_at<kLanes>(origin);
    POOLKIT_NO_UNROLL
    for (int element = first; is_below(element, windows.elements.divisor());) {
      Pack<Word<sizeof(T)>, kLanes> bits;
      POOLKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) bits[lane] = grads.to(lane, element);
      store(windows.dx + origin.dx + element * windows.geometry.strides[kColumns].dx, bits);
      element = static_cast<int>(static_cast<unsigned>(element) + threads_per_window.divisor());
    }
  }

  GlobalWindows<T> windows;
  Divider<int> packs;
  Divider<int> threads_per_window;
  int items;
};

// For a dense dx without lanes. A thread writes an aligned 16 bytes, which lie in two planes at
// most.
template <class T>
struct GlobalPlanes {
  static constexpr std::string_view kName = "global_fill_planes";
  static constexpr int kThreads = kGlobalThreads;
  static constexpr int kLength = kPackLength<T>;
  using Bits = Word<sizeof(T)>;

  __device__ void operator()(int64_t block) const {
    const int pack = static_cast<int>(block) * kThreads + thread_index();
    const int first = pack * kLength - misalignment;
    if (first >= count) return;
    const int elements = windows.elements.divisor();
    const int plane = windows.elements.divide(std::max(first, 0));
    const int element = first - plane * elements;
    const bool crosses = element + kLength > elements && (plane + 1) * elements < count;
    const auto own = windows.template grads_at<1>(windows.geometry.origin(plane, 0));
    const auto next =
        windows.template grads_at<1>(windows.geometry.origin(plane + (crosses ? 1 : 0), 0));
    Pack<Bits, kLength> bits;
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i)
      bits[i] =
          element + i < elements ? own.to(0, element + i) : next.to(0, element + i - elements);
    if (first >= 0 && first + kLength <= count) {
      // Given `dx + first`, nvcc cannot prove the alignment and splits the store.
      return store(reinterpret_cast<Word<kPackBytes>*>(windows.dx - misalignment) + pack, bits);
    }
    POOLKIT_UNROLL
    for (int i = 0; i < kLength; ++i) {
      if (is_below(first + i, count)) store(windows.dx + (first + i), bits[i]);
    }
  }

  GlobalWindows<T> windows;
  /// Elements between the last multiple of 16 bytes and dx.
  int misalignment;
  int count;
};

template <class T, int kLanes>
Status launch_global(const Context& context, const WindowCall& call,
                     const CanonicalGeometry& geometry) {
  const int64_t elements = geometry.axes[kColumns].axis.input;
  if (geometry.lane_count() == 1 &&
      geometry.is_dense(&PerTensor<int64_t>::dx, &WindowAxis::input) &&
      elements >= kPackLength<T>) {
    const auto address = reinterpret_cast<uintptr_t>(call.data.dx);
    const GlobalPlanes<T> kernel{{geometry, call},
                                 static_cast<int>(address % kPackBytes / sizeof(T)),
                                 static_cast<int>(call.input_count())};
    return launch(
        context, kernel,
        ceil_divide<int64_t>(kernel.misalignment + kernel.count, kGlobalThreads * kPackLength<T>));
  }
  using Kernel = GlobalLanes<T, kLanes>;
  const int64_t packs = ceil_divide<int64_t>(geometry.lane_count(), kLanes);
  const int64_t threads_per_window = ceil_divide<int64_t>(elements, Kernel::kElements);
  const int64_t items = geometry.plane_count() * threads_per_window * packs;
  return launch(context,
                Kernel{{geometry, call},
                       Divider<int>(packs),
                       Divider<int>(threads_per_window),
                       static_cast<int>(items)},
                ceil_divide<int64_t>(items, kGlobalThreads));
}

Fit fit_global(const Context& context, const WindowCall& call) {
  const bool has_indices = is_kind(call, WindowKind::indices_grad);
  if ((!has_indices && !is_kind(call, WindowKind::average_grad)) ||
      !is_float32_or_half(call.dtype)) {
    return Fit::cannot;
  }
  const auto geometry = CanonicalGeometry::of(context, call);
  if (!geometry || !geometry->is_unit_axis(kRows)) return Fit::cannot;
  const bool is_global = geometry->axes[kColumns].axis.is_global();
  const auto counts_elements = [](const LoweredAxis& lowered) {
    return lowered.axis.untouched() && lowered.plane_stride != 0;
  };
  return is_global && std::ranges::none_of(call.axes, counts_elements) ? Fit::suits : Fit::cannot;
}

Status run_global(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_lanes_of(call, geometry, [&]<class T, class Count>(Tag<T>, Count) {
    return launch_global<T, Count::value>(context, call, geometry);
  });
}

}  // namespace

extern const WindowKernel kGlobalFillKernel{"global_fill", fit_global, run_global};

}  // namespace poolkit::cuda
