// From a tile's values to its results: a pass for each axis of a box, or one for a footprint.
#pragma once

#include <vector>

#include "cpu/window/filter/footprint.h"
#include "cpu/window/filter/moments/simd/moment_loops.h"

namespace poolkit::cpu {

class MomentPasses {
 public:
  /// `most` is the largest state that `run` will be given. The caller keeps `kept_doubles` for each
  /// output, which count towards the bound on scratch.
  MomentPasses(const FilterProblem& problem, Moments most, int kept_doubles);

  /// The outputs of a tile. Its extents are 0 if none would be within the bound on scratch.
  const Index& tile() const { return tile_; }
  size_t scratch_doubles() const { return static_cast<size_t>(needs_.doubles()); }
  double cycles_per_output() const { return needs_.cycles; }

  /// Scratch starts with the row-major values that a tile's windows reach. Returns the results,
  /// also row-major.
  double* run(Moments moments, const Finish& finish, double* scratch) const;

 private:
  struct Pass;
  /// In doubles of scratch, apart from the cycles for an output.
  struct Needs {
    double doubles() const { return buffers[0] + buffers[1] + work; }

    /// Passes read one and write the other.
    std::array<double, 2> buffers{};
    double work = 0;
    double cycles = 0;
  };

  template <class Visit>
  void for_each_pass(const Index& outputs, const Visit& visit) const;
  Needs needs_of(const Index& outputs) const;
  void choose_tile(int kept_doubles);
  static void run_bundled(const Pass& pass, const MomentLoops& loops, int planes,
                          const MomentStep& step, double* work);

  const FilterProblem& problem_;
  int planes_;
  std::vector<Chord> chords_;
  /// The axes with a window, from the outermost on.
  SmallVector<int, kMaxRank> axes_;
  Index tile_{};
  Needs needs_;
};

}  // namespace poolkit::cpu
