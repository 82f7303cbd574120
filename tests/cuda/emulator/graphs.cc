// Stream capture, for one stream to a graph. Events and memory nodes are not modelled.
#include <map>
#include <utility>
#include <vector>

#include "emulator/gpus.h"

struct CUgraph_st {
  std::vector<std::pair<int, std::function<void()>>> operations;  // each with its user
};

struct CUgraphExec_st : CUgraph_st {};

namespace emulator {
namespace {

struct OpenCapture {
  cudaStreamCaptureMode mode;
  CUgraph_st graph;
};

auto& open_captures = *new std::map<cudaStream_t, OpenCapture>;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

}  // namespace

bool IsCaptured(cudaStream_t stream) { return open_captures.contains(stream); }

void AddToCapture(cudaStream_t stream, int user, std::function<void()> work) {
  open_captures.at(stream).graph.operations.emplace_back(user, std::move(work));
}

void CheckSafeDuringCaptures(const char* misuse) {
  if (capture_mode == cudaStreamCaptureModeRelaxed) return;
  for (const auto& [stream, capture] : open_captures) {
    if (capture.mode == cudaStreamCaptureModeGlobal) Misuse(misuse);
  }
}

}  // namespace emulator

using namespace emulator;

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const std::scoped_lock lock(GpuMutex());
  if (!open_captures.emplace(stream, OpenCapture{mode, {}}).second) Misuse("the stream is already being captured");
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(GpuMutex());
  const auto capture = open_captures.extract(stream);
  if (!capture) Misuse("the stream is not being captured");
  *graph = new CUgraph_st(std::move(capture.mapped().graph));
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, uint64_t /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::scoped_lock lock(GpuMutex());
  for (const auto& [user, work] : executable->operations) AddToStream(stream, user, work);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
