#include "torch/stock.h"

#include <array>
#include <atomic>
#include <exception>

#include "torch/formats.h"
#include "torch/threads.h"

namespace poolkit::pytorch {
namespace {

constinit std::array<std::array<KernelFunction, kKeyNames.size()>, kAtenOps.size()> stock_kernels;
constinit thread_local bool on_trial = false;

// The program did not ask for this op, and after a fork more than one thread might hang.
class Trial {
 public:
  Trial() { on_trial = true; }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    on_trial = false;
    exchange_team_size(threads_);
  }

 private:
  int threads_ = exchange_team_size(1);
};

Tensor run_stock(const AtenOp& op, const KernelFunction& kernel, KeySet keys, const Tensor& x) {
  const Shape lists[] = {Shape(op.rank, 0), Shape(op.rank, 1), Shape(op.rank, 2)};
  const IntList zeros = lists[0];
  const IntList ones = lists[1];
  const IntList twos = lists[2];
  switch (op.kind) {
    case Kind::max: return kernel.call<Tensor>(keys, x, twos, twos, zeros, ones, false);
    case Kind::max_with_indices:
      return std::get<0>(kernel.call<TensorPair>(keys, x, twos, twos, zeros, ones, false));
    case Kind::average:
      return kernel.call<Tensor>(keys, x, twos, twos, zeros, false, true, std::optional<int64_t>());
    case Kind::adaptive_max: return std::get<0>(kernel.call<TensorPair>(keys, x, twos));
    case Kind::adaptive_average: return kernel.call<Tensor>(keys, x, twos);
    default: return kernel.call<Tensor>(keys, x, int64_t{2});
  }
}

std::optional<bool> try_stock(const AtenOp& op, DType dtype, Device device, bool channels_last) {
  const Key device_key = device.is_cpu() ? Key::cpu : Key::cuda;
  const KernelFunction& kernel =
      stock_kernel(op, op.kind == Kind::max ? Key::composite : device_key);
  Shape shape{2, 8};
  shape.resize(2 + op.rank, 4);
  const Trial trial;
  const Tensor x = Tensor::allocate({shape, dense_strides(shape, channels_last), dtype, device});
  if (!x.is_defined() || !kernel.can_be_called()) return std::nullopt;
  try {
    const Tensor y = run_stock(op, kernel, keys_of(device_key), x);
    return y.operand()->strides.last(1)[0] > 1;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

KernelFunction& stock_kernel(const AtenOp& op, Key key) {
  return stock_kernels[index_of(op)][static_cast<size_t>(key)];
}

std::optional<bool> gives_channels_last(const AtenOp& op, DType dtype, Device device,
                                        bool input_is_channels_last) {
  // A bit for each dtype, device and format. A refusal is not kept, since it may be for memory.
  struct Outcomes {
    std::atomic<uint64_t> accepted{0};
    std::atomic<uint64_t> channels_last{0};
  };
  static constinit std::array<Outcomes, kAtenOps.size()> outcomes_by_op;
  static_assert(static_cast<int>(DType::complex128) < 16);
  const int position = (4 * static_cast<int>(dtype)) + (device.is_cpu() ? 0 : 2);
  const uint64_t bit = uint64_t{input_is_channels_last ? 2U : 1U} << position;

  Outcomes& outcomes = outcomes_by_op[index_of(op)];
  if ((outcomes.accepted & bit) == 0) {
    const std::optional<bool> outcome = try_stock(op, dtype, device, input_is_channels_last);
    if (!outcome) return std::nullopt;
    if (*outcome) outcomes.channels_last |= bit;
    outcomes.accepted |= bit;
  }
  return (outcomes.channels_last & bit) != 0;
}

bool is_on_trial() { return on_trial; }

}  // namespace poolkit::pytorch
