// What the methods that work on a mapped copy of each tile have in common.
#pragma once

#include "cpu/base/scratch.h"
#include "cpu/window/methods/method.h"

namespace poolkit::cpu {

/// A problem whose source is dense scratch, with its kernel.
struct StagedProblem {
  /// `model` with another job and type, for sources of up to these extents.
  StagedProblem(const WindowProblem& model, const WindowDesc& desc, DType dtype,
                const Index& extents, const Override& override);

  /// `source` holds the box `read`.
  void solve(const Box& box, const TypedPointer& source, const Box& read, const StridedView& target,
             const StridedView& positions, std::byte* scratch) const;

  WindowProblem problem;
  Choice choice;
};

/// A method whose kernel does `desc` on a copy, as `dtype`, of the elements under each tile of
/// outputs.
class StagedMethod : public WindowMethod {
 protected:
  /// The workload starts as the kernel's alone.
  StagedMethod(const WindowProblem& problem, const WindowDesc& desc, DType dtype,
               const Index& outputs, const Override& override);

  /// Adds to the workload some passes over a tile's elements, and buffers for its elements and
  /// outputs.
  void add_staging(int passes, int element_buffers, int output_buffers);

  const WindowProblem& problem_;
  StagedProblem staged_;
};

/// The values that go with argmax positions' indices, by a pass of their own, which is cheap.
class WinningValues {
 public:
  /// Makes room in the workload's scratch for its own.
  WinningValues(const WindowProblem& argmax, Workload& workload);

  void compute(const Box& box, const TypedPointer& x, const StridedView& target,
               std::byte* scratch) const;

 private:
  WindowProblem problem_;
  Choice choice_;
};

/// The job of adding up each window's elements, or its transpose.
inline constexpr WindowDesc kSumDesc{.kind = WindowKind::average, .divisor = 1};
inline constexpr WindowDesc kSumGradDesc{.kind = WindowKind::average_grad, .divisor = 1};

/// The largest extents of `WindowProblem::elements_under` and `outputs_over` for a tile.
Index max_elements_under(const WindowProblem& problem, const Index& outputs);
Index max_outputs_over(const WindowProblem& problem, const Index& elements);

/// A tile over `problem.tiled()` that balances the cache against staging elements twice, if a tile
/// stages a box of the extents `staged(problem, tile)`.
Index staging_tile(const WindowProblem& problem, int bytes_per_element,
                   Index (*staged)(const WindowProblem& problem, const Index& tile));

/// Staging every tile, if each has `elements`.
double staging_cycles(const WindowProblem& problem, const Index& tile, int64_t elements);

/// The scratch for several buffers of `elements` times 8 bytes. It stops growing far beyond any
/// memory, so that the sum of a few cannot overflow and the run reports that there is none.
size_t staging_bytes(int buffers, int64_t elements);

/// Writes the box `read` of `source`, times `sign`, to the dense `target` of f32 or f64. `spare` is
/// scratch for as many elements of 8 bytes.
void stage_floats(int rank, const Box& read, const StridedView& source, int sign,
                  const TypedPointer& target, std::byte* spare);

/// Writes the box `read` of an integer `source` to dense int64, where uint64 keeps its bits.
void stage_integers(int rank, const Box& read, const StridedView& source,
                    const TypedPointer& target);

}  // namespace poolkit::cpu
