// poolkit's kernels for the ATen ops. After `Site` and `KeySet`, each has its op's parameters.
#pragma once

#include <cstdint>
#include <optional>

#include "torch/abi/dispatcher.h"
#include "torch/aten.h"

namespace poolkit::pytorch {

/// Where a kernel is registered.
struct Site {
  const AtenOp& op;
  Key key;
};

/// Says for which devices the kernels run poolkit. Elsewhere they only call the stock ones.
void set_enabled_devices(bool cpu, bool cuda);

/// Whether a call has only ordinary tensors on such a device, and no mode or transform will see it.
bool is_servable(KeySet keys);

namespace kernels {

Tensor max_pool(Site site, KeySet keys, const Tensor& x, IntList window, IntList strides,
                IntList padding, IntList dilation, bool ceil_mode);
TensorPair max_pool_with_indices(Site site, KeySet keys, const Tensor& x, IntList window,
                                 IntList strides, IntList padding, IntList dilation,
                                 bool ceil_mode);
/// This one is registered at autograd's keys too, since only it can read compact indices.
Tensor max_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x, IntList window,
                         IntList strides, IntList padding, IntList dilation, bool ceil_mode,
                         const Tensor& indices);
Tensor avg_pool(Site site, KeySet keys, const Tensor& x, IntList window, IntList strides,
                IntList padding, bool ceil_mode, bool count_include_pad,
                std::optional<int64_t> divisor);
Tensor avg_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x, IntList window,
                         IntList strides, IntList padding, bool ceil_mode, bool count_include_pad,
                         std::optional<int64_t> divisor);
TensorPair adaptive_max_pool(Site site, KeySet keys, const Tensor& x, IntList output_size);
Tensor adaptive_max_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x,
                                  const Tensor& indices);
Tensor adaptive_avg_pool(Site site, KeySet keys, const Tensor& x, IntList output_size);
Tensor adaptive_avg_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x);
Tensor shuffle(Site site, KeySet keys, const Tensor& x, int64_t block);

}  // namespace kernels
}  // namespace poolkit::pytorch
