// Following a CUDA stream's progress, for callers that must keep memory alive while ops are queued.
#pragma once

#include <memory>

#include "poolkit/device.h"
#include "poolkit/export.h"
#include "poolkit/status.h"

namespace poolkit {

/// Whether the stream is recording a graph instead of running its work. False for the CPU.
POOLKIT_API Result<bool> is_capturing(Device device, void* stream);

/// A point in a stream's work. It is cheap to copy, and may outlive the stream.
class POOLKIT_API Event {
 public:
  /// The end of the work that is on the stream now. Unsupported under capture.
  static Result<Event> record(Device device, void* stream = nullptr);

  /// Whether that work is done. An error means that it never will be.
  Result<bool> has_passed() const;
  Status wait() const;

 private:
  Event() = default;

  Device device_;
  /// Null for the CPU.
  std::shared_ptr<void> handle_;
};

}  // namespace poolkit
