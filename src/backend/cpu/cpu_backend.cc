#include "backend/cpu/cpu_backend.h"

#include <unistd.h>

#include <cstring>

#include "backend/cpu/attention.h"
#include "backend/cpu/attention_grad.h"
#include "backend/cpu/convert.h"
#include "backend/cpu/copy.h"
#include "backend/cpu/host_memory.h"
#include "backend/cpu/matmul.h"
#include "backend/cpu/reduce.h"
#include "backend/cpu/targets.h"
#include "backend/cpu/workers.h"

namespace foothill::cpu {
namespace {

class CpuMarker final : public Marker {
 public:
  Milliseconds Since(const Marker& start) const override { return time_ - static_cast<const CpuMarker&>(start).time_; }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

// Work is done by the time that each call returns.
class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(const QueueOptions& options) : workers_(options.threads, options.stop, options.team) {}

  void Copy(void* to, const void* from, size_t bytes) override { std::memmove(to, from, bytes); }
  void Fill(void* to, uint8_t value, size_t bytes) override { std::memset(to, value, bytes); }
  void CopyView(const TensorView& to, const TensorView& from) override { RunCopy(to, from, workers_); }
  void Convert(void* to, DType to_type, const void* from, DType from_type, int64_t count) override {
    RunConvert(to, to_type, from, from_type, count, workers_);
  }

  const char* Attention(const AttentionProblem& problem, std::byte* /*workspace*/) override {
    RunAttention(problem, workers_);
    return TargetFor(problem.input_type).name;
  }
  void AttentionGrad(const AttentionGradProblem& problem) override { RunAttentionGrad(problem, workers_); }

  void Matmul(const MatmulProblem& problem, std::byte* /*workspace*/) override { RunMatmul(problem, workers_); }
  void Reduce(const ReduceProblem& problem) override { RunReduce(problem, workers_); }

  std::shared_ptr<const Marker> Mark() override { return std::make_shared<CpuMarker>(); }
  void Await(const Marker& /*marker*/) override {}
  void WhenDone(std::function<void(const std::exception_ptr&)> then) override { then(nullptr); }
  void Finish() override {}

 private:
  Workers workers_;
};

class CpuBackend final : public Backend {
 public:
  // Ascend documents 64 bytes, but its programs count on more.
  void* Allocate(MemoryKind /*kind*/, int /*device*/, size_t bytes) override {
    return AllocateHost(bytes, /*alignment=*/512).release();
  }
  void Free(MemoryKind /*kind*/, int /*device*/, void* memory) noexcept override { HostDeleter()(memory); }

  // Every virtual device draws on the host's memory.
  MemoryUse Memory(int /*device*/) override {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    return {page * sysconf(_SC_AVPHYS_PAGES), page * sysconf(_SC_PHYS_PAGES)};
  }

  std::unique_ptr<Queue> CreateQueue(const QueueOptions& options) override {
    return std::make_unique<CpuQueue>(options);
  }

  const char* KernelName(DType type) override { return TargetFor(type).name; }

  bool SharesHostMemory() override { return true; }

  size_t AttentionWorkspace(const AttentionProblem& /*problem*/) override { return 0; }
};

}  // namespace

Backend& GetBackend() {
  static Backend* const backend = new CpuBackend;
  return *backend;
}

}  // namespace foothill::cpu
