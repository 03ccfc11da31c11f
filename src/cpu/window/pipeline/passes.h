// The passes over one tile, as steps.
#pragma once

#include "cpu/window/pipeline/divisors.h"
#include "cpu/window/pipeline/recorder.h"
#include "cpu/window/pipeline/schedule.h"

namespace poolkit::cpu {

/// Strided memory whose origin is the first corner of a box.
struct View : Place {
  View at(int rank, const Index& corner) const { return {plus(dot(rank, corner, stride)), stride}; }

  Index stride{};
};

using Taps = SmallVector<WindowTap, kMaxTaps>;

/// Merges taps whose elements are neighbours, and puts those first. Returns how many there are.
int pair_taps(Taps& taps);

/// What a tile's place among the others allows.
struct Shortcuts {
  /// Running sums stand where the thread's last tile left them.
  bool continues = false;
  /// The row pass can read the source as it is.
  bool skips_copy = false;
};

class TilePasses {
 public:
  /// `reduction` is the task's, with either of its sets of kernels.
  TilePasses(const WindowTask& task, const Schedule& schedule, const Reduction& reduction,
             const Box& outputs, std::byte* scratch, Recorder& recorder,
             const Shortcuts& shortcuts);

  /// Row-major lanes at an offset in scratch.
  View buffer(size_t offset, const Index& count) const;

  /// Runs the schedule's passes over `elements`, which is not empty. Windows are clipped to it. The
  /// results are finished unless `target` holds lanes.
  void reduce(const Box& elements, const View& source, const View& target, const View& other);
  /// Stores the result of an empty window for each output.
  void clear(const View& target);
  /// Combines row-major lanes into `totals`.
  void accumulate(const View& partial, const View& totals);
  /// Finishes the outputs' lanes.
  void finish(const View& source, const View& target);

 private:
  class RowPass;
  class DirectPass;

  // What a pass along `axis` writes.
  Box box_after(int axis) const;
  // A step of this task, with no loops yet.
  Step step_for(MicroKernel* kernel, std::span<const WindowTap> taps = {}) const;
  bool divides_into(const Place& target) const {
    return task_.scaling == Scaling::outputs && target.form == kAsElements;
  }
  // Makes `step` divide each of a box of outputs by its count, and returns the table for that, if
  // any.
  View divide(Step& step, const Box& box);

  // Calls `visit(step, part, its corner in the box, table)` for parts of `box` that each need a
  // small table of divisors or none. Without `divides` there is one part. The axis `whole` is not
  // cut.
  template <class Visit>
  void for_each_division(const Step& step, const Box& box, bool divides, int whole,
                         const Visit& visit) {
    if (!divides) return visit(step, box, Index{}, View{});
    divisors_.for_each_part(box, whole, 0, [&](const Box& part) {
      Step dividing = step;
      const View table = divide(dividing, part);
      visit(dividing, part, minus(rank_, part.begin, box.begin), table);
    });
  }

  void direct_pass(View source, const View& target, View other);
  void copy_pass(const View& source, const View& target, const Reduction& reduction);
  void taps_pass(int axis, const View& source, const View& target);
  void taps_part(Step step, int axis, Box box, const View& source, const View& target,
                 const View& table);
  void slide_pass(int index, const View& source, const View& target);
  void scan_part(Step step, int index, const Box& box, const View& source, const View& target,
                 const View& table);
  void scan_pass(int axis, const View& source, const View& target);
  void fold_pass(int index, const View& source, const View& target);
  void row_pass(int index, const View& source, const View& target);

  // Rows of lanes with gaps between them, which `fill_gaps` fills with a reducer's identity.
  View padded_rows(size_t offset, const Index& count, const ReducerKernels& kernels) const;
  int64_t row_pitch(int64_t channels, const ReducerKernels& kernels) const;
  void fill_gaps(const View& rows, const Reduction& reduction);

  const WindowTask& task_;
  const Schedule& schedule_;
  Reduction reduction_;
  const ReducerKernels& kernels_;
  const Box& outputs_;
  std::byte* scratch_;
  Recorder& recorder_;
  Shortcuts shortcuts_;
  int rank_;
  Divisors divisors_;
  // What the current pass reads: outputs along the axes that are done, and elements along the rest.
  Box box_;
};

}  // namespace poolkit::cpu
