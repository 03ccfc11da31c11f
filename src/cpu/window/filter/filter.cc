#include "cpu/window/filter/filter.h"

#include "core/errors.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/moments/moments.h"
#include "cpu/window/filter/ranks/ranks.h"

namespace poolkit::cpu {
namespace {

using KernelFactory = std::unique_ptr<FilterKernel> (*)(const FilterProblem&);

// In the order of `kFilterKernels`.
constexpr auto kFactories = std::to_array<KernelFactory>({
    pool_kernel,
    block_sums_kernel,
    moments_kernel,
    chords_kernel,
    van_herk_kernel,
    blocks_kernel,
    modes_kernel,
    small_median_kernel,
    network_kernel,
    histogram_kernel,
    ordinal_kernel,
    general_kernel,
});
static_assert(kFactories.size() == kFilterKernels.size());

}  // namespace

FilterProgram::FilterProgram(const FilterGeometry& geometry,
                             const FilterTensors<StrideArray>& strides, bool has_mask,
                             const Override& override)
    : problem_(geometry, strides, has_mask, override) {
  for (size_t i = 0; i < kFilterKernels.size() && !kernel_; ++i) {
    if (problem_.is_forced() && override.kernel != kFilterKernels[i]) continue;
    kernel_ = kFactories[i](problem_);
    if (kernel_) kernel_name_ = kFilterKernels[i];
  }
}

Status FilterProgram::run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const {
  if (!kernel_) return unsupported({"kernel"}, "cannot do this problem");
  return kernel_->run(tensors, executor);
}

}  // namespace poolkit::cpu
