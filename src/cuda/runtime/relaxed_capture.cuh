// A scope in which this thread's runtime calls cannot invalidate another thread's graph capture.
#pragma once

#include "cuda/runtime/errors.cuh"

namespace poolkit::cuda {

/// While any thread captures a graph in CUDA's default mode, a call that allocates, frees, waits or
/// queries an event invalidates that capture. This object switches the calling thread to the
/// relaxed mode, in which such calls are allowed.
class RelaxedCapture {
 public:
  RelaxedCapture() : exchanged_(succeeded(cudaThreadExchangeStreamCaptureMode(&mode_))) {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (exchanged_) succeeded(cudaThreadExchangeStreamCaptureMode(&mode_));
  }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
  bool exchanged_;
};

}  // namespace poolkit::cuda
