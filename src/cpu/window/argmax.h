#pragma once

#include "cpu/base/scratch.h"
#include "cpu/window/methods/method.h"

namespace poolkit::cpu {

/// Finds argmax positions into scratch, for the gradients, which never store them all.
struct ArgmaxFinder {
  const WindowProblem& problem;
  const WindowMethod& method;
  const PerTensor<TypedPointer>& tensors;

  Workload workload() const {
    return {method.workload.cycles,
            method.workload.scratch_bytes +
                scratch_bytes(volume(problem.rank(), method.tile), DType::int64)};
  }

  /// The positions for a box no larger than the method's tile.
  StridedView find(const Box& box, std::byte* memory) const {
    Scratch scratch(memory);
    const int rank = problem.rank();
    const StridedView positions =
        dense_view(rank, scratch.take(volume(rank, box.count), DType::int64), box);
    method.compute(box, tensors, {}, positions, scratch.rest());
    return positions;
  }
};

}  // namespace poolkit::cpu
