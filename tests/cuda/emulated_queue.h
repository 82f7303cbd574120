// A queue on the emulated GPU, which runs nothing until something waits for it.
#pragma once

#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <vector>

#include "backend/cuda_module.h"

namespace foothill {

inline constexpr uint16_t kFloat16One = 0x3C00;

class EmulatedQueue : public testing::Test {
 protected:
  ~EmulatedQueue() override {
    for (void* block : blocks_) backend.Free(MemoryKind::kDevice, 1, block);
  }

  std::byte* Upload(const std::vector<uint16_t>& values) {
    void* const block = blocks_.emplace_back(backend.Allocate(MemoryKind::kDevice, 1, 2 * values.size()));
    queue->Copy(block, values.data(), 2 * values.size());
    queue->Finish();
    return static_cast<std::byte*>(block);
  }

  std::vector<uint16_t> Download(const std::byte* block, size_t count) const {
    std::vector<uint16_t> values(count);
    queue->Copy(values.data(), block, 2 * count);
    queue->Finish();
    return values;
  }

  // Two packed sequences of ones, with both masks.
  AttentionProblem Ones() {
    AttentionProblem problem;
    problem.input_type = problem.output_type = DType::kFloat16;
    problem.heads = problem.kv_heads = 1;
    problem.key_size = problem.value_size = kSize;
    problem.sequences = {{0, 0, 2, 2}, {2, 2, 3, 3}};
    problem.query = problem.key = problem.value = {.data = Upload(ones), .token_stride = kSize};
    problem.output = {.data = Upload(std::vector<uint16_t>(ones.size(), 0xFFFF)), .token_stride = kSize};
    problem.blocks = {.present = true, .kept = {.data = Upload({0x0101})}};
    problem.mask = {.values = {.data = Upload({0}), .feature_stride = 0}, .type = DType::kFloat16};
    return problem;
  }

  std::byte* WorkspaceFor(const Kernel& kernel) {
    return Upload(std::vector<uint16_t>(kernel.workspace_bytes / 2 + 1, 0xFFFF));
  }

  static constexpr int64_t kSize = 64;
  const std::vector<uint16_t> ones = std::vector<uint16_t>(5 * kSize, kFloat16One);
  const bool on_hopper = std::getenv("FOOTHILL_EMULATED_GPU") != nullptr;  // which comes with the wgmma setting
  Backend& backend = *backend_;
  std::unique_ptr<Queue> queue = backend.CreateQueue({.device = 1, .stop = {}});

 private:
  static inline Backend* const backend_ = FoothillCudaBackend();
  std::vector<void*> blocks_;
};

}  // namespace foothill
