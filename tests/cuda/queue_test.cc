// What only the emulated GPU can show: when work runs. It runs nothing until something waits for it.
#include <cuda_runtime.h>
#include <gmock/gmock.h>

#include <vector>

#include "backend/cuda_module.h"

namespace foothill {
namespace {

constexpr uint16_t kFloat16One = 0x3C00;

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

  Backend& backend = *backend_;
  std::unique_ptr<Queue> queue = backend.CreateQueue({.device = 1, .stop = {}});

 private:
  static inline Backend* const backend_ = FoothillCudaBackend();
  std::vector<void*> blocks_;
};

TEST_F(EmulatedQueue, AttentionJoinsACallersStreamAndNeverWaitsForIt) {
  constexpr int64_t kSize = 64;
  const std::vector<uint16_t> ones(5 * kSize, kFloat16One);
  AttentionProblem problem;
  problem.input_type = problem.output_type = DType::kFloat16;
  problem.heads = problem.kv_heads = 1;
  problem.key_size = problem.value_size = kSize;
  problem.sequences = {{0, 0, 2, 2}, {2, 2, 3, 3}};
  problem.query = problem.key = problem.value = {.data = Upload(ones), .token_stride = kSize};
  problem.output = {.data = Upload(std::vector<uint16_t>(ones.size(), 0xFFFF)), .token_stride = kSize};
  problem.blocks = {.present = true, .kept = {.data = Upload({0x0101})}};
  problem.mask = {.values = {.data = Upload({0}), .feature_stride = 0}, .type = DType::kFloat16};
  std::byte* const workspace = Upload(std::vector<uint16_t>(backend.AttentionWorkspace(problem) / 2));

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, 0);
  cudaSetDevice(0);
  backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream})->Attention(problem, workspace);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
  EXPECT_EQ(emulator::OperationsDone(stream), 0);
  cudaStreamSynchronize(stream);
  EXPECT_EQ(Download(problem.output.data, ones.size()), ones);
  cudaStreamDestroy(stream);
}

TEST_F(EmulatedQueue, AMarkerOrdersAnotherQueue) {
  std::byte* const block = Upload({0, 0});
  const auto other = backend.CreateQueue({.device = 3, .stop = {}});
  other->Fill(block, 1, 2);
  const auto marker = other->Mark();
  other->Fill(block + 2, 2, 2);
  EXPECT_THAT(Download(block, 2), testing::ElementsAre(0, 0));
  queue->Await(*marker);
  EXPECT_THAT(Download(block, 2), testing::ElementsAre(0x0101, 0));
}

TEST_F(EmulatedQueue, FinishCoversTheSecondQueue) {
  std::byte* const block = Upload({0});
  queue->SecondQueue().Fill(block, 1, 2);
  queue->Finish();
  EXPECT_THAT(Download(block, 1), testing::ElementsAre(0x0101));
}

TEST_F(EmulatedQueue, OverlappingCopiesReadFirst) {
  std::byte* const block = Upload({1, 2, 3, 4});
  queue->Copy(block + 2, block, 6);
  EXPECT_THAT(Download(block, 4), testing::ElementsAre(1, 1, 2, 3));
}

}  // namespace
}  // namespace foothill
