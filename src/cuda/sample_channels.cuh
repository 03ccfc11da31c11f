// How the sample engine's threads share a pixel's channels, and add up their own.
#pragma once

#include <algorithm>
#include <array>

#include "core/arithmetic.h"
#include "cuda/sample_call.cuh"

namespace poolkit::cuda {

/// Channels are cut into groups, and `lanes` neighbouring threads share a group of one pixel.
struct ChannelSplit {
  int64_t groups;
  int lanes;
};

/// Planes have one lane, so that neighbouring threads take neighbouring pixels.
inline ChannelSplit split_channels(const SampleCall& call, int per_thread, int most_lanes) {
  const int64_t threads = ceil_divide<int64_t>(call.channels, per_thread);
  const int64_t groups =
      ceil_divide<int64_t>(threads, call.image().has_channels_last() ? most_lanes : 1);
  return {groups, static_cast<int>(ceil_divide(threads, groups))};
}

/// A thread's channels: `kPacks` runs of `kLength`, which alternate with those of the other lanes
/// so that each access is coalesced. Runs longer than 1 must be adjacent, aligned and whole.
template <int kLength, int kPacks>
class ChannelShare {
 public:
  static constexpr int kCount = kLength * kPacks;

  using Offsets = std::array<int, kPacks>;
  template <class T>
  using Packs = std::array<Pack<T, kLength>, kPacks>;

  __device__ ChannelShare(int group, int lane, int lanes, int channels)
      : first_((group * lanes * kPacks + lane) * kLength),
        spacing_(lanes * kLength),
        channels_(channels) {}

  __device__ bool empty() const { return first_ >= channels_; }

  /// A run beyond the last channel reads the last run again, which spares the loads a test.
  __device__ Offsets offsets(const Pixels& tensor) const {
    Offsets result;
    POOLKIT_UNROLL
    for (int i = 0; i < kPacks; ++i) {
      result[i] = std::min(first_ + i * spacing_, channels_ - kLength) * step_of(tensor);
    }
    return result;
  }

  template <class T>
  static __device__ Packs<T> read(const T* pixel, const Offsets& offsets) {
    Packs<T> packs;
    POOLKIT_UNROLL
    for (int i = 0; i < kPacks; ++i) packs[i] = load_input<Pack<T, kLength>>(pixel + offsets[i]);
    return packs;
  }

  template <class T>
  static __device__ WorkType<T> value(const Packs<T>& packs, int index) {
    return convert<WorkType<T>>(packs[index / kLength][index % kLength]);
  }

  /// `pixel` is an offset into the tensor.
  template <class T, class Real>
  __device__ void write(const Pixels& tensor, int64_t pixel,
                        const std::array<Real, kCount>& values) const {
    T* to = reinterpret_cast<T*>(tensor.data) + pixel;
    POOLKIT_UNROLL
    for (int i = 0; i < kPacks; ++i) {
      Pack<T, kLength> pack;
      POOLKIT_UNROLL
      for (int j = 0; j < kLength; ++j) pack[j] = convert<T>(values[i * kLength + j]);
      const int channel = first_ + i * spacing_;
      if (channel < channels_) store(to + channel * step_of(tensor), pack);
    }
  }

 private:
  static __device__ int step_of(const Pixels& tensor) {
    return kLength > 1 ? 1 : static_cast<int>(tensor.channel_step);
  }

  int first_;
  int spacing_;
  int channels_;
};

/// Sums of any length that stay within 1e-5 of exact. Short ones never touch float64, which is slow
/// on many GPUs.
template <class Real, int kCount>
class BlockedSums {
 public:
  __device__ explicit BlockedSums(Real start) {
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      block[i] = start;
      earlier_[i] = 0;
    }
  }

  /// Follows adding this many terms to each of `block`.
  __device__ void count(int terms) {
    room_ -= terms;
    if (room_ > 0) return;
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      earlier_[i] += block[i];
      block[i] = 0;
    }
    room_ = kBlockTerms;
    has_earlier_ = true;
  }

  /// Leaves the whole sums in `block`.
  __device__ void finish() {
    if (!has_earlier_) return;
    POOLKIT_UNROLL
    for (int i = 0; i < kCount; ++i) block[i] = static_cast<Real>(earlier_[i] + block[i]);
  }

  std::array<Real, kCount> block;

 private:
  // Each may be off by 6e-8 of the sum of magnitudes.
  static constexpr int kBlockTerms = 128;

  std::array<double, kCount> earlier_;
  int room_ = kBlockTerms;
  bool has_earlier_ = false;
};

}  // namespace poolkit::cuda
