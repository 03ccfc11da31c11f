// Training with compact indices works as follows, and leaves autograd's nodes to PyTorch.
// `max_pool` notes that its caller will never see the indices, and lets stock call
// `max_pool_with_indices` through autograd. That kernel finds the note and gives uint8 indices,
// which the node saves. `max_pool_backward` reads them, or widens them for whatever else would.

#include "torch/kernels.h"

#include <atomic>
#include <type_traits>
#include <utility>

#include "torch/serve.h"
#include "torch/stock.h"
#include "torch/taps.h"

namespace poolkit::pytorch {
namespace {

std::atomic<bool> cpu_is_enabled{false};
std::atomic<bool> cuda_is_enabled{false};
constinit thread_local bool caller_drops_indices = false;

class DroppingIndices {
 public:
  DroppingIndices() = default;
  DroppingIndices(const DroppingIndices&) = delete;
  DroppingIndices& operator=(const DroppingIndices&) = delete;
  ~DroppingIndices() { caller_drops_indices = before_; }

 private:
  bool before_ = std::exchange(caller_drops_indices, true);
};

bool may_be_compact(Site site) {
  const Key autograd = site.key == Key::cpu ? Key::autograd_cpu : Key::autograd_cuda;
  // A hook that packs the saved input runs in between, and may pool too, but with autograd off.
  return caller_drops_indices && stable.grad_mode_is_enabled() &&
         stock_kernel(gradient_of(site.op), autograd).can_be_called();
}

Key device_of(Site site, KeySet keys) {
  // Above the devices' keys, only a call that `is_servable` gets here.
  return site.key == Key::cpu || site.key == Key::cuda ? site.key : *plain_device(keys);
}

bool is_differentiated(const Tensor& tensor) {
  return needs_gradient(tensor) || has_tangent(tensor);
}

template <class Result, class... Parameters>
Result by_stock(Site site, KeySet keys, const Parameters&... parameters) {
  return stock_kernel(site.op, site.key).call<Result>(keys, parameters...);
}

// `parameters` are the same call again, in the order of the op's schema.
template <class Result, class... Parameters>
Result by_either(Site site, KeySet keys, const Inputs<const Tensor*>& tensors,
                 const Arguments& arguments, const Parameters&... parameters) {
  std::optional<TensorPair> results = serve(site.op, device_of(site, keys), tensors, arguments);
  if (!results) return by_stock<Result>(site, keys, parameters...);
  if constexpr (std::is_same_v<Result, Tensor>) {
    return std::get<0>(*std::move(results));
  } else {
    return *std::move(results);
  }
}

}  // namespace

void set_enabled_devices(bool cpu, bool cuda) {
  cpu_is_enabled = cpu;
  cuda_is_enabled = cuda;
}

bool is_servable(KeySet keys) {
  const std::optional<Key> device = plain_device(keys);
  return device && (device == Key::cpu ? cpu_is_enabled : cuda_is_enabled);
}

namespace kernels {

Tensor max_pool(Site site, KeySet keys, const Tensor& x, IntList window, IntList strides,
                IntList padding, IntList dilation, bool ceil_mode) {
  const auto decompose = [&] {
    return by_stock<Tensor>(site, keys, x, window, strides, padding, dilation, ceil_mode);
  };
  // Tracers, transforms, subclasses and other kinds of tensor see the ops that they expect.
  if (!is_servable(keys) || has_tangent(x)) return decompose();
  if (needs_gradient(x)) {
    const DroppingIndices note;
    return decompose();
  }
  return by_either<Tensor>(site, keys, {&x}, {window, strides, padding, dilation, ceil_mode}, x,
                           window, strides, padding, dilation, ceil_mode);
}

TensorPair max_pool_with_indices(Site site, KeySet keys, const Tensor& x, IntList window,
                                 IntList strides, IntList padding, IntList dilation,
                                 bool ceil_mode) {
  Arguments arguments{window, strides, padding, dilation, ceil_mode};
  arguments.indices_are_private = may_be_compact(site);
  return by_either<TensorPair>(site, keys, {&x}, arguments, x, window, strides, padding, dilation,
                               ceil_mode);
}

Tensor max_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x, IntList window,
                         IntList strides, IntList padding, IntList dilation, bool ceil_mode,
                         const Tensor& indices) {
  const Arguments arguments{window, strides, padding, dilation, ceil_mode};
  const bool is_compact = are_compact(site.op, indices);
  const bool is_below_autograd = site.key == Key::cpu || site.key == Key::cuda;
  // The derivatives of this op need PyTorch's own indices.
  if (is_servable(keys) &&
      (is_below_autograd || (is_compact && !is_differentiated(dy) && !is_differentiated(x)))) {
    auto results = serve(site.op, device_of(site, keys), {&x, &dy, &indices}, arguments);
    if (results) return std::get<0>(*std::move(results));
  }
  const Tensor wide =
      is_compact && x.is_defined() ? widen_indices(site.op, keys, indices, x, arguments) : Tensor();
  return by_stock<Tensor>(site, keys, dy, x, window, strides, padding, dilation, ceil_mode,
                          wide.is_defined() ? wide : indices);
}

Tensor avg_pool(Site site, KeySet keys, const Tensor& x, IntList window, IntList strides,
                IntList padding, bool ceil_mode, bool count_include_pad,
                std::optional<int64_t> divisor) {
  const Arguments arguments{window, strides, padding, {}, ceil_mode, count_include_pad, divisor};
  return by_either<Tensor>(site, keys, {&x}, arguments, x, window, strides, padding, ceil_mode,
                           count_include_pad, divisor);
}

Tensor avg_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x, IntList window,
                         IntList strides, IntList padding, bool ceil_mode, bool count_include_pad,
                         std::optional<int64_t> divisor) {
  const Arguments arguments{window, strides, padding, {}, ceil_mode, count_include_pad, divisor};
  return by_either<Tensor>(site, keys, {&x, &dy}, arguments, dy, x, window, strides, padding,
                           ceil_mode, count_include_pad, divisor);
}

TensorPair adaptive_max_pool(Site site, KeySet keys, const Tensor& x, IntList output_size) {
  return by_either<TensorPair>(site, keys, {&x}, {.output_size = output_size}, x, output_size);
}

Tensor adaptive_max_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x,
                                  const Tensor& indices) {
  return by_either<Tensor>(site, keys, {&x, &dy, &indices}, {}, dy, x, indices);
}

Tensor adaptive_avg_pool(Site site, KeySet keys, const Tensor& x, IntList output_size) {
  return by_either<Tensor>(site, keys, {&x}, {.output_size = output_size}, x, output_size);
}

Tensor adaptive_avg_pool_backward(Site site, KeySet keys, const Tensor& dy, const Tensor& x) {
  return by_either<Tensor>(site, keys, {&x, &dy}, {}, dy, x);
}

Tensor shuffle(Site site, KeySet keys, const Tensor& x, int64_t block) {
  return by_either<Tensor>(site, keys, {&x}, {.block = block}, x, block);
}

}  // namespace kernels
}  // namespace poolkit::pytorch
