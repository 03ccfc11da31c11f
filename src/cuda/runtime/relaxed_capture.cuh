#pragma once

#include "cuda/runtime/errors.cuh"

namespace poolkit::cuda {

/// While any thread captures a graph in CUDA's default mode, calls that allocate, free, wait or ask
/// about an event would ruin that capture. Within this object's life, this thread's calls do not.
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
