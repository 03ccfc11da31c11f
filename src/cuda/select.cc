#include "core/errors.h"
#include "cuda/engines.h"

namespace poolkit::cuda {

Status compare(Context&, const CompareGeometry&, const CompareOperand&, const CompareOperand&,
               const StridedData&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
Result<int64_t> find_where(Context&, const WhereGeometry&, const StridedData&, int64_t,
                           const StridedData&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
Status gather_slices(Context&, const GatherGeometry&, const StridedData&, const StridedData&,
                     const StridedData&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
Status unpool(Context&, const UnpoolGeometry&, bool, const StridedData&, const StridedData&,
              const StridedData&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
KernelNames compare_kernel_names() { return {}; }
KernelNames where_kernel_names() { return {}; }
KernelNames gather_kernel_names() { return {}; }
KernelNames unpool_kernel_names() { return {}; }

}  // namespace poolkit::cuda
