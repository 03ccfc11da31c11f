#include "core/errors.h"
#include "cuda/engines.h"

namespace poolkit::cuda {

Status permute(Context&, const PermuteGeometry&, const StridedData&, const StridedData&) {
  return unsupported({"kernel"}, "cannot do this problem");
}
KernelNames permute_kernel_names() { return {}; }

}  // namespace poolkit::cuda
