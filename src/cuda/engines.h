// The entry points of the CUDA back end. An engine queues its work and returns, unless it has a
// result for the host. Outputs must not be empty, except those of `where`. Kernels always skip an
// index that is out of range and a box that is invalid. `find_out_of_range` and `find_bad_box`
// report them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "core/copy_loops.h"
#include "core/element_map.h"
#include "core/geometry/peak_geometry.h"
#include "core/geometry/permute_geometry.h"
#include "core/geometry/sample_geometry.h"
#include "core/geometry/select_geometry.h"
#include "core/geometry/unpool_geometry.h"
#include "core/geometry/window_desc.h"
#include "core/geometry/window_geometry.h"
#include "core/shape.h"
#include "cuda/runtime/context.h"

namespace poolkit::cuda {

/// The names in a kernel list.
using KernelNames = std::vector<std::string_view>;

Status run_windows(Context& context, const WindowGeometry& geometry, const WindowDesc& desc,
                   const PerTensor<StridedData>& tensors);
KernelNames window_kernel_names();

Status permute(Context& context, const PermuteGeometry& geometry, const StridedData& x,
               const StridedData& y);
KernelNames permute_kernel_names();

struct SampleTensors {
  StridedData x{};
  /// y, or dy for a gradient.
  StridedData y{};
  StridedData boxes{};
  StridedData box_indices{};
  /// The gradient with respect to x or to the boxes.
  StridedData gradient{};
};

Status sample(Context& context, const SampleGeometry& geometry, SampleKind kind,
              const SampleTensors& tensors);
KernelNames sample_kernel_names();

struct BadBox {
  int64_t number;
  int64_t image;
  std::array<double, kBoxCoordinates> coordinates;
};

/// The first box whose image is out of range or that has a coordinate that is not finite. Waits.
Result<std::optional<BadBox>> find_bad_box(const Context& context, const SampleGeometry& geometry,
                                           const SampleTensors& tensors);

struct CompareOperand {
  StridedData tensor;
  /// If set, the tensor is one element in the host's memory, which is read before this returns.
  bool on_host;
};

Status compare(Context& context, const CompareGeometry& geometry, const CompareOperand& a,
               const CompareOperand& b, const StridedData& out);
KernelNames compare_kernel_names();

/// Counts the true elements, and waits for the count. If it equals `rows`, this also queues the
/// writing of their coordinates to `out`. A negative `rows` only counts.
Result<int64_t> find_where(Context& context, const WhereGeometry& geometry,
                           const StridedData& condition, int64_t rows, const StridedData& out);
KernelNames where_kernel_names();

Status gather_slices(Context& context, const GatherGeometry& geometry, const StridedData& x,
                     const StridedData& indices, const StridedData& out);
KernelNames gather_kernel_names();

/// Writes `unpooled`, or for the gradient `pooled`.
Status unpool(Context& context, const UnpoolGeometry& geometry, bool gradient,
              const StridedData& pooled, const StridedData& indices, const StridedData& unpooled);
KernelNames unpool_kernel_names();

struct OutOfRangeIndex {
  /// Its row-major position among the indices.
  int64_t number;
  int64_t value;
};

/// The first index outside [lowest, end). The indices may be empty, and `kNoTap` among
/// compact ones counts as -1. Waits.
Result<std::optional<OutOfRangeIndex>> find_out_of_range(const Context& context, const Shape& shape,
                                                         const StridedData& indices, int64_t lowest,
                                                         int64_t end);

/// `copy_elements` and `map_elements` on CUDA. Neither may be called with no elements.
Status copy_elements(Context& context, const CopyLoops& loops, int64_t element_bytes,
                     const std::byte* source, std::byte* target);

Status map_elements(const Context& context, const ElementMap& map, int64_t count,
                    const MapInputs& inputs, void* target);

/// `PeakFinder` on CUDA. x is not empty, and `threshold` may be null. Waits for the count of peaks,
/// and queues the writing of their rows.
Status find_peaks(const Context& context, const PeakGeometry& geometry, const void* x,
                  const void* threshold, const AllocateRows& allocate);

}  // namespace poolkit::cuda
