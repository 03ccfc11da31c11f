// How the sample engine's threads divide a pixel's channels, and how each thread accumulates its
// own.
#pragma once

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "cuda/sample/call.cuh"

namespace poolkit::cuda {

/// Channels are cut into groups, and `lanes` neighbouring threads share a group of one pixel.
struct ChannelSplit {
  int64_t groups;
  int lanes;
};

/// With the channels first there is one lane, so that neighbouring threads take neighbouring
/// pixels.
inline ChannelSplit split_channels(const SampleCall& call, int per_thread, int max_lanes) {
  const int64_t threads = ceil_divide<int64_t>(call.channels, per_thread);
  const int64_t groups =
      ceil_divide<int64_t>(threads, call.image().has_channels_last() ? max_lanes : 1);
  return {groups, static_cast<int>(ceil_divide(threads, groups))};
}

/// Hides an address's derivation from the optimizer. Adding a 32-bit offset then takes one
/// instruction, where nvcc would otherwise add up all the offsets again in 64 bits.
template <class T>
__device__ T* opaque(T* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
#endif
  return address;
}

/// A thread's channels: `kPacks` runs of `kLength`, which alternate with those of the other lanes
/// so that each access is coalesced. Runs longer than 1 must be adjacent, aligned and whole.
template <int kLength, int kPacks>
class ThreadChannels {
 public:
  static constexpr int kCount = kLength * kPacks;

  using Offsets = std::array<int, kPacks>;
  template <class T>
  using Packs = std::array<Pack<T, kLength>, kPacks>;

  __device__ ThreadChannels(int group, int lane, int lanes, int channels)
      : first_((group * lanes * kPacks + lane) * kLength),
        spacing_(lanes * kLength),
        channels_(channels) {}

  __device__ bool empty() const { return first_ >= channels_; }

  /// The address of the thread's first channel of a pixel. The thread must have at least one.
  template <class T>
  __device__ const T* origin(const T* pixel, const ImageView& tensor) const {
    return opaque(pixel + first_ * stride_of(tensor));
  }

  /// The runs' offsets from `origin`. A run beyond the last channel reads the first again, so that
  /// the loads need no branch.
  __device__ Offsets offsets(const ImageView& tensor) const {
    Offsets result{};
    POOLKIT_UNROLL
    for (int i = 1; i < kPacks; ++i) {
      if (first_ + i * spacing_ < channels_) result[i] = i * spacing_ * stride_of(tensor);
    }
    return result;
  }

  template <class T>
  static __device__ Packs<T> read(const T* pixel, const Offsets& offsets) {
    if (kPacks > 1) pixel = opaque(pixel);
    Packs<T> packs;
    POOLKIT_UNROLL
    for (int i = 0; i < kPacks; ++i) packs[i] = load_input<Pack<T, kLength>>(pixel + offsets[i]);
    return packs;
  }

  template <class T>
  static __device__ ComputeType<T> value(const Packs<T>& packs, int index) {
    return convert<ComputeType<T>>(packs[index / kLength][index % kLength]);
  }

  /// `pixel` is an offset into the tensor.
  template <class T, class Real>
  __device__ void write(const ImageView& tensor, int64_t pixel,
                        const std::array<Real, kCount>& values) const {
    T* to = reinterpret_cast<T*>(tensor.data) + pixel;
    POOLKIT_UNROLL
    for (int i = 0; i < kPacks; ++i) {
      Pack<T, kLength> pack;
      POOLKIT_UNROLL
      for (int j = 0; j < kLength; ++j) pack[j] = convert<T>(values[i * kLength + j]);
      const int channel = first_ + i * spacing_;
      if (channel < channels_) store(to + channel * stride_of(tensor), pack);
    }
  }

 private:
  static __device__ int stride_of(const ImageView& tensor) {
    return kLength > 1 ? 1 : static_cast<int>(tensor.channel_stride);
  }

  int first_;
  int spacing_;
  int channels_;
};

/// Sums of any length that stay within 1e-5 of exact. Short ones never touch float64, which is slow
/// on many GPUs. Long ones keep it in shared memory, where it takes no registers from the rest.
template <class Real, int kCount, int kThreads, size_t kSkippedBytes = 0>
class BlockedSums {
 public:
  /// Includes the `kSkippedBytes` at the start, which belong to the caller.
  static constexpr size_t kSharedBytes = kSkippedBytes + kCount * kThreads * sizeof(double);

  __device__ explicit BlockedSums(Real start) {
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) block[i] = start;
  }

  /// Must be called after adding this many terms to each sum of `block`. `terms` is 1 or 2, and the
  /// same in every call.
  __device__ void count(int terms) {
    terms_ += terms;
    if (terms_ % kBlockTerms != 0) return;
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      earlier(i) = terms_ == kBlockTerms ? block[i] : earlier(i) + block[i];
      block[i] = 0;
    }
    terms_ = kBlockTerms;
  }

  /// Leaves the whole sums in `block`.
  __device__ void finish() {
    if (terms_ < kBlockTerms) return;
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) block[i] = static_cast<Real>(earlier(i) + block[i]);
  }

  std::array<Real, kCount> block;

 private:
  // The terms that are added in `Real` before moving to float64. Each may add an error of 6e-8
  // times the sum of magnitudes.
  static constexpr unsigned kBlockTerms = 128;

  static __device__ double& earlier(int index) {
    return shared_memory<double>()[kSkippedBytes / sizeof(double) + index * kThreads +
                                   thread_index()];
  }

  // The terms in `block`, plus `kBlockTerms` if shared memory holds earlier ones.
  unsigned terms_ = 0;
};

}  // namespace poolkit::cuda
