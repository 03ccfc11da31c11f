// The whole back end in a build without CUDA. No context can be created, so only the first few
// functions are ever called. The rest exist so that the ops link.

#include <string>

#include "cuda/engines.h"
#include "cuda/runtime/context.h"
#include "cuda/runtime/memory.h"

namespace poolkit::cuda {

int device_count() { return 0; }

Status check_device(int device) {
  return {StatusCode::device_error,
          "cuda:" + std::to_string(device) +
              " is not available: poolkit was built without CUDA, which needs nvcc",
          {"device", {}, device}};
}

Result<DeviceProperties> properties_of(int device) { return check_device(device); }
Status use_stream(int device, void*, const Body&) { return check_device(device); }
Result<void*> allocate(int device, size_t) { return check_device(device); }

KernelNames window_kernel_names() { return {}; }
KernelNames permute_kernel_names() { return {}; }
KernelNames sample_kernel_names() { return {}; }
KernelNames compare_kernel_names() { return {}; }
KernelNames where_kernel_names() { return {}; }
KernelNames gather_kernel_names() { return {}; }
KernelNames unpool_kernel_names() { return {}; }

void release(int, void*) {}
Status synchronize(const Context&) { return check_device(0); }
Status make_stream_wait(const Context&, void*) { return check_device(0); }
Status record_event(const Context&, std::shared_ptr<void>&) { return check_device(0); }
Result<bool> has_passed(int device, void*) { return check_device(device); }
Status wait_for_event(int device, void*) { return check_device(device); }
Status copy_and_wait(const Context&, void*, const void*, size_t) { return check_device(0); }
Status check_address(const Context&, std::string_view, const void*) { return check_device(0); }

Status run_windows(Context&, const WindowGeometry&, const WindowDesc&,
                   const PerTensor<StridedData>&) {
  return check_device(0);
}
Status permute(Context&, const PermuteGeometry&, const StridedData&, const StridedData&) {
  return check_device(0);
}
Status sample(Context&, const SampleGeometry&, SampleKind, const SampleTensors&) {
  return check_device(0);
}
Result<std::optional<BadBox>> find_bad_box(const Context&, const SampleGeometry&,
                                           const SampleTensors&) {
  return check_device(0);
}
Status compare(Context&, const CompareGeometry&, const CompareOperand&, const CompareOperand&,
               const StridedData&) {
  return check_device(0);
}
Result<int64_t> find_where(Context&, const WhereGeometry&, const StridedData&, int64_t,
                           const StridedData&) {
  return check_device(0);
}
Status gather_slices(Context&, const GatherGeometry&, const StridedData&, const StridedData&,
                     const StridedData&) {
  return check_device(0);
}
Status unpool(Context&, const UnpoolGeometry&, bool, const StridedData&, const StridedData&,
              const StridedData&) {
  return check_device(0);
}
Result<std::optional<OutOfRangeIndex>> find_out_of_range(const Context&, const Shape&,
                                                         const StridedData&, int64_t, int64_t) {
  return check_device(0);
}
Status copy_elements(Context&, const CopyLoops&, int64_t, const std::byte*, std::byte*) {
  return check_device(0);
}
Status map_elements(const Context&, const ElementMap&, int64_t, const MapInputs&, void*) {
  return check_device(0);
}
Status find_peaks(const Context&, const PeakGeometry&, const void*, const void*,
                  const AllocateRows&) {
  return check_device(0);
}

}  // namespace poolkit::cuda
