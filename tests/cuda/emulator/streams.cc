// The emulated runtime's streams, events and graphs.

#include "state.h"

struct CUevent_st {
  std::shared_ptr<emulator::Stream> stream;
  int64_t position = 0;
};

struct CUgraph_st {
  std::vector<emulator::Work> nodes;
  bool allocates;
};

namespace emulator {
namespace {

// Null, cudaStreamLegacy and cudaStreamPerThread are all the default stream.
constexpr intptr_t kLastDefaultHandle = 2;

void run_until(Stream& stream, int64_t position) {
  while (stream.started < position && !stream.queue.empty()) {
    const Work work = std::move(stream.queue.front());
    stream.queue.pop_front();
    ++stream.started;
    work();
  }
}

void finish(Stream& stream) {
  if (stream.queue.empty()) return;
  expose_memory(true);
  run_until(stream, INT64_MAX);
  expose_memory(false);
}

cudaError_t with_stream(cudaStream_t handle, const std::function<cudaError_t(Stream&)>& body) {
  return call_in_context([&] {
    const std::shared_ptr<Stream> stream = find_stream(handle);
    return stream ? body(*stream) : cudaErrorInvalidResourceHandle;
  });
}

// For a call that asks about a stream's progress.
cudaError_t disturb(Stream& stream) {
  if (stream.capture == cudaStreamCaptureStatusNone) return cudaSuccess;
  stream.capture = cudaStreamCaptureStatusInvalidated;
  return cudaErrorStreamCaptureUnsupported;
}

}  // namespace

std::shared_ptr<Stream> find_stream(cudaStream_t handle) {
  auto& streams = state().streams;
  const auto number = reinterpret_cast<intptr_t>(handle);
  if (number < 0 || number > kLastDefaultHandle) {
    const auto found = streams.find(number);
    return found != streams.end() && number > 0 ? found->second : nullptr;
  }
  std::shared_ptr<Stream>& stream = streams[-1 - this_thread().device];
  if (!stream) stream = std::make_shared<Stream>(Stream{this_thread().device});
  return stream;
}

cudaError_t enqueue(cudaStream_t handle, Work work) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  if (!stream || stream->device != this_thread().device) return cudaErrorInvalidResourceHandle;
  if (stream->capture == cudaStreamCaptureStatusInvalidated)
    return cudaErrorStreamCaptureInvalidated;
  if (stream->capture == cudaStreamCaptureStatusActive) {
    stream->captured.push_back(std::move(work));
  } else {
    stream->queue.push_back(std::move(work));
  }
  return cudaSuccess;
}

void finish_all_work() {
  for (const auto& [handle, stream] : state().streams) finish(*stream);
}

cudaError_t disturb_captures() {
  if (this_thread().capture_mode == cudaStreamCaptureModeRelaxed) return cudaSuccess;
  cudaError_t result = cudaSuccess;
  for (const auto& [handle, stream] : state().streams) result = std::max(result, disturb(*stream));
  return result;
}

}  // namespace emulator

using emulator::call_in_context;
using emulator::state;
using emulator::Stream;
using emulator::with_stream;

cudaError_t cudaDeviceSynchronize() {
  return call_in_context([] {
    ++state().call_counts.waits;
    emulator::finish_all_work();
    return state().sticky;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return call_in_context([&] {
    const auto created = std::make_shared<Stream>(
        Stream{emulator::this_thread().device, flags != cudaStreamNonBlocking});
    *stream = reinterpret_cast<cudaStream_t>(created.get());
    state().streams[reinterpret_cast<intptr_t>(*stream)] = created;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return with_stream(stream, [&](Stream& found) {
    emulator::finish(found);
    state().streams.erase(reinterpret_cast<intptr_t>(stream));
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return with_stream(stream, [](Stream& found) {
    const cudaError_t result = emulator::disturb(found);
    return result != cudaSuccess || found.queue.empty() ? result : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return with_stream(stream, [](Stream& found) {
    if (const cudaError_t result = emulator::disturb(found); result != cudaSuccess) return result;
    if (const cudaError_t result = emulator::disturb_captures(); result != cudaSuccess)
      return result;
    ++state().call_counts.waits;
    emulator::finish(found);
    return state().sticky;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call_in_context([&] {
    *event = new CUevent_st;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return with_stream(stream, [&](Stream& found) {
    *event = {emulator::find_stream(stream), found.started + std::ssize(found.queue)};
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call_in_context([&] {
    return emulator::enqueue(stream, [mark = *event] {
      if (mark.stream) emulator::run_until(*mark.stream, mark.position);
    });
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call_in_context([&] {
    const cudaError_t result = emulator::disturb_captures();
    const bool passed = !event->stream || event->stream->started >= event->position;
    return result != cudaSuccess || passed ? result : cudaErrorNotReady;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call_in_context([&] {
    const cudaError_t result = emulator::disturb_captures();
    if (result != cudaSuccess || !event->stream) return result;
    ++state().call_counts.waits;
    emulator::expose_memory(true);
    emulator::run_until(*event->stream, event->position);
    emulator::expose_memory(false);
    return state().sticky;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, emulator::this_thread().capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return with_stream(stream, [](Stream& found) {
    found.capture = cudaStreamCaptureStatusActive;
    found.captured_allocation = false;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  emulator::count_query();
  return with_stream(stream, [&](Stream& found) {
    for (const auto& [handle, other] : state().streams) {
      if (stream == nullptr && other->blocking && other->capture != cudaStreamCaptureStatusNone)
        return cudaErrorStreamCaptureImplicit;
    }
    *status = found.capture;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return with_stream(stream, [&](Stream& found) {
    auto nodes = std::exchange(found.captured, {});
    const bool intact =
        std::exchange(found.capture, cudaStreamCaptureStatusNone) == cudaStreamCaptureStatusActive;
    *graph = intact ? new CUgraph_st{std::move(nodes), found.captured_allocation} : nullptr;
    return intact ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  return call_in_context([&] {
    if (graph->allocates) return cudaErrorNotSupported;
    *clone = new CUgraph_st(*graph);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* program, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return call_in_context([&] {
    *program = new CUgraph_st(*graph);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t program, cudaStream_t stream) {
  return call_in_context([&] {
    return emulator::enqueue(stream, [nodes = program->nodes] {
      for (const emulator::Work& node : nodes) node();
    });
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t program) { return cudaGraphDestroy(program); }

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const std::lock_guard lock(state().mutex);
  delete graph;
  return cudaSuccess;
}
