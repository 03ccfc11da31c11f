// What the CUDA back end offers the ops. An engine queues its work and does not wait, unless it has
// something to tell the host. Outputs are not empty, but for those of `where`. A bad index or box
// is always skipped; the `find_` functions are there to report it.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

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
  /// Or dy.
  StridedData y{};
  StridedData boxes{};
  StridedData box_indices{};
  /// Of x or of the boxes.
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

/// Counts the true elements, which waits. If there are `rows` of them, it also queues writing their
/// coordinates to `out`. A negative `rows` only counts.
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
  /// Its row-major place among the indices.
  int64_t number;
  int64_t value;
};

/// The first index outside [lowest, end). The indices may be empty. Waits.
Result<std::optional<OutOfRangeIndex>> find_out_of_range(const Context& context, const Shape& shape,
                                                         const StridedData& indices, int64_t lowest,
                                                         int64_t end);

}  // namespace poolkit::cuda
