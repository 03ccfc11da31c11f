// The gradient of a maximum, from indices.
#pragma once

#include <optional>

#include "cpu/base/words.h"
#include "cpu/window/pipeline/pipeline.h"

namespace poolkit::cpu {

/// Extents that cut dx into bands of about `elements`. A band is a range of the plane's indices,
/// for some samples and channels. It grows up to `max_elements` to share few windows with its
/// neighbours.
Index band_extents(const WindowProblem& problem, double elements, double max_elements,
                   double min_channels);

/// Each element gathers from its windows if those are few and vectors can run along channels.
/// Otherwise dy is scattered into bands of dx in scratch.
class MaxGrad {
 public:
  MaxGrad(const WindowProblem& problem, const Index& index_stride, bool is_compact);

  std::string_view name() const { return gather_ ? "gather" : "scatter"; }

  /// Computes a band of dx, the target, from dy and indices that each lie in their own window.
  /// Those that do not are skipped.
  Status run(const Box& band, const PerOperand<Region>& tensors, Executor& executor) const;
  /// Computes all of dx, from any indices.
  Status run_checked(const PerOperand<Region>& tensors, Executor& executor,
                     BoundsCheck& check) const;

 private:
  class Band;
  enum class Search { own_windows, whole_plane };

  Status scatter(const Box& elements, const PerOperand<Region>& tensors, Search search,
                 Executor& executor, int64_t& added) const;

  const WindowProblem& problem_;
  Axes backward_;
  bool is_compact_;
  std::optional<Pipeline> gather_;
  Index band_{};
  /// For compact indices, the extents of a band with all that its windows reach, so that a tap
  /// number is an offset that needs no check. Empty if that would be far larger than the band.
  std::optional<Index> padded_;
  std::array<int32_t, 256> tap_offsets_{};
  /// The types in which dy is read and added up.
  DType term_type_;
  DType sum_type_;
};

/// Whether compact indices can be scattered without turning them into a plane's.
bool scatters_taps(const WindowProblem& problem);

}  // namespace poolkit::cpu
