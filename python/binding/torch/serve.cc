#include "torch/serve.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "lru_cache.h"
#include "poolkit/scratch.h"
#include "signals.h"
#include "torch/abi/dispatcher.h"
#include "torch/formats.h"
#include "torch/scans.h"
#include "torch/speed.h"
#include "torch/stock.h"
#include "torch/taps.h"
#include "torch/threads.h"
#include "torch/translate.h"

namespace poolkit::pytorch {
namespace {

// Enough for a thousand shapes of several ops, forward and backward.
constexpr size_t kMaxTranslations = 8192;

std::atomic<bool> serves_all_calls{false};
thread_local std::exception_ptr interruption;

// All of a call but its addresses, as bytes.
class CallKey {
 public:
  CallKey(const AtenOp& op, const Operands& operands, const Arguments& arguments) {
    put(index_of(op) << 4 | arguments.ceil_mode << 3 | arguments.count_include_pad << 2 |
        arguments.indices_are_private << 1 | arguments.divisor.has_value());
    put(arguments.divisor.value_or(arguments.block));
    for (const IntList list : {arguments.window, arguments.strides, arguments.padding,
                               arguments.dilation, arguments.output_size}) {
      put(list);
    }
    for (const auto* operand : {&operands.x, &operands.dy, &operands.indices}) {
      if (!*operand) break;
      const auto& [shape, strides, dtype, device] = **operand;
      put((device.is_cpu() ? 0 : device.index + 1) << 8 | static_cast<int>(dtype));
      put(shape);
      put(strides);
    }
  }

  bool fits() const { return size_ <= words_.size(); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), size_ * sizeof(int64_t)};
  }

 private:
  void put(int64_t word) {
    if (size_ < words_.size()) words_[size_] = word;
    ++size_;
  }

  void put(IntList list) {
    put(std::ssize(list));
    for (const int64_t value : list) put(value);
  }

  std::array<int64_t, 96> words_;
  size_t size_ = 0;
};

// Kernels run without the GIL, so they cannot share the plans of poolkit's own functions.
class Translations {
 public:
  static Translations& instance() {
    // Never freed, since ops may run during exit.
    static auto* const translations = new Translations;
    return *translations;
  }

  template <class Translate>
  std::shared_ptr<const std::optional<Translation>> find_or_make(std::string_view key,
                                                                 const Translate& make) {
    std::unique_lock lock(mutex_);
    if (auto found = cache_.find(key)) return found;
    lock.unlock();
    auto made = std::make_shared<const std::optional<Translation>>(make());
    lock.lock();
    if (!cache_.find(key)) cache_.insert(key, made);
    return made;
  }

  size_t count() {
    const std::lock_guard lock(mutex_);
    return cache_.insertions();
  }

 private:
  // A fork waits for the lock, which a child could otherwise inherit without its holder.
  Translations() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    if (pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock) != 0) {
      throw std::bad_alloc();
    }
  }

  std::mutex mutex_;
  python::LruCache<const std::optional<Translation>> cache_{kMaxTranslations};
};

// PyTorch reuses the memory in the order of the current stream, or keeps it for a captured graph.
class TorchScratch final : public ScratchAllocator {
 public:
  void* allocate(size_t bytes, int device, void* /*stream*/) override {
    Tensor block = Tensor::allocate(
        {Shape{static_cast<int64_t>(bytes)}, Strides{1}, DType::uint8, Device::cuda(device)});
    return block.is_defined() ? blocks_.emplace_back(std::move(block)).mutable_data() : nullptr;
  }

  void deallocate(void* memory, size_t /*bytes*/, int /*device*/,
                  void* /*stream*/) noexcept override {
    std::erase_if(blocks_, [&](const Tensor& block) { return block.data() == memory; });
  }

 private:
  std::vector<Tensor> blocks_;
};

bool read_operand(const Tensor* tensor, std::optional<Operand>& operand) {
  if (tensor == nullptr) return true;
  // Stock passes names on to its results.
  if (!tensor->is_defined() || has_names(*tensor)) return false;
  operand = tensor->operand();
  return operand.has_value();
}

// Stock would use an index out of range without looking. The tensors may not fit together.
bool stock_is_safe(const AtenOp& op, const Tensor& indices, const Operands& operands) {
  const Operand& layout = *operands.indices;
  // It refuses these, or poolkit does.
  if (layout.dtype != DType::int64 || !layout.device.is_cpu() ||
      std::min(layout.shape.size(), operands.x->shape.size()) <= op.rank || !indices.is_aligned()) {
    return true;
  }
  int64_t plane = 1;
  for (const int64_t extent : operands.x->shape.last(op.rank)) plane *= extent;
  const auto* data = static_cast<const int64_t*>(indices.data());
  return data != nullptr && (is_dense(layout, false) || is_dense(layout, true)) &&
         !has_index_out_of_range(data, indices.size(), plane);
}

Status run_interruptibly(const Plan& plan, std::span<const ConstTensorView> inputs,
                         std::span<const TensorView> outputs, const RunOptions& options) {
  try {
    python::SignalWatch watch;
    Status status = plan.run(inputs, outputs, options);
    watch.finish();
    return status;
  } catch (const nanobind::python_error&) {
    // PyTorch would turn this exception into a RuntimeError.
    interruption = std::current_exception();
    call_composite("poolkit_private::reraise");
    throw;
  }
}

std::optional<TensorPair> run(const Translation& translation,
                              const Inputs<const Tensor*>& tensors) {
  std::vector<ConstTensorView> inputs = translation.inputs;
  auto input = inputs.rbegin();
  // A gradient reads only the shape of x.
  for (const Tensor* tensor : {tensors.indices, tensors.dy, tensors.dy ? nullptr : tensors.x}) {
    if (tensor == nullptr) continue;
    input->data = tensor->data();
    if (!tensor->is_aligned() || (input->data == nullptr && tensor->size() > 0))
      return std::nullopt;
    ++input;
  }
  std::vector<TensorView> outputs = translation.outputs;
  const Device device = outputs[0].device;
  std::array<Tensor, 2> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    results[i] = Tensor::allocate(
        {translation.result_shape, translation.result_strides, outputs[i].dtype, device});
    // Stock will fail too, and with the right class of error.
    if (!results[i].is_defined()) return std::nullopt;
    outputs[i].data = results[i].mutable_data();
  }

  TorchScratch scratch;
  RunOptions options{.executor = &intra_op_threads(),
                     .check = translation.checks_indices,
                     .scratch = &scratch,
                     .indices_from_forward = true};
  if (!device.is_cpu()) {
    const Result<void*> stream = current_stream(device);
    if (!stream.ok()) return std::nullopt;
    options.stream = *stream;
  }
  const Status status = run_interruptibly(translation.plan, inputs, outputs, options);
  if (!status.ok()) {
    // On the CPU a bad argument is an index that stock would use without looking. On a GPU it may
    // be memory that only PyTorch's allocator knows to be the device's. Stock needs no scratch.
    const StatusCode fatal =
        device.is_cpu() ? StatusCode::invalid_argument : StatusCode::device_error;
    if (status.code() == fatal) throw std::runtime_error(status.message());
    return std::nullopt;
  }
  if (translation.must_have_no_nan &&
      has_nan(outputs[0].data, results[0].size(), outputs[0].dtype)) {
    return std::nullopt;
  }
  return TensorPair(std::move(results[0]), std::move(results[1]));
}

}  // namespace

std::optional<TensorPair> serve(const AtenOp& op, Key device, const Inputs<const Tensor*>& tensors,
                                const Arguments& arguments) {
  const bool may_leave = device == Key::cpu && !serves_all_calls;
  if (!tensors.x->is_defined()) return std::nullopt;
  if (may_leave && tensors.indices == nullptr && tensors.x->size() < kMinElements)
    return std::nullopt;
  Operands operands;
  if (is_on_trial() || !read_operand(tensors.x, operands.x) ||
      !read_operand(tensors.dy, operands.dy) || !read_operand(tensors.indices, operands.indices)) {
    return std::nullopt;
  }
  if (may_leave && !beats_stock(op, operands, arguments)) {
    if (tensors.indices == nullptr) return std::nullopt;
    if (are_compact(op, *tensors.indices)) {
      // Stock cannot read these, and widening them takes as long as it does.
      Tensor dx = scatter_gradient(op, tensors, operands, arguments);
      if (dx.is_defined()) return TensorPair(std::move(dx), Tensor());
    } else if (stock_is_safe(op, *tensors.indices, operands)) {
      return std::nullopt;
    }
  }
  const CallKey key(op, operands, arguments);
  if (!key.fits()) return std::nullopt;
  const auto translation = Translations::instance().find_or_make(
      key.bytes(), [&] { return translate(op, operands, arguments); });
  return *translation ? run(**translation, tensors) : std::nullopt;
}

void set_serves_all(bool serves_all) { serves_all_calls = serves_all; }

size_t translation_count() { return Translations::instance().count(); }

void reraise() {
  if (interruption) std::rethrow_exception(std::exchange(interruption, nullptr));
}

}  // namespace poolkit::pytorch
