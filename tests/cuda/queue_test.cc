// What only the emulated GPU can show: when work runs.
#include <functional>

#include "emulated_queue.h"

namespace foothill {
namespace {

TEST_F(EmulatedQueue, AttentionJoinsACallersStreamAndNeverWaitsForIt) {
  const AttentionProblem problem = Ones();
  const auto kernel = backend.Prepare(problem);
  std::byte* const workspace = WorkspaceFor(*kernel);

  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, 0);
  cudaSetDevice(0);
  backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream})->Run(*kernel, {{}, workspace});
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
  EXPECT_EQ(emulator::OperationsDone(stream), 0);
  cudaStreamSynchronize(stream);
  EXPECT_EQ(Download(problem.output.data, ones.size()), ones);
  cudaStreamDestroy(stream);
}

TEST_F(EmulatedQueue, AttentionNamesTheKernelThatRan) {
  const auto kernel_with = [&](const std::function<void(AttentionProblem&)>& change) {
    AttentionProblem problem = Ones();
    change(problem);
    const auto kernel = backend.Prepare(problem);
    std::string name = queue->Run(*kernel, {{}, WorkspaceFor(*kernel)});
    EXPECT_EQ(name, kernel->name);
    EXPECT_EQ(Download(problem.output.data, ones.size()), ones);
    return name;
  };
  const std::string chosen = on_hopper ? "cuda_wgmma" : "cuda_mma";
  EXPECT_EQ(kernel_with([](AttentionProblem& /*problem*/) {}), chosen);
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) { problem.blocks.queries = 64; }), chosen);
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) { problem.blocks.queries = 32; }), "cuda_mma");
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) { problem.scale = -1; }), chosen);
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) { problem.modifiers.soft_cap = 2; }), chosen);
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) { problem.key.token_stride = 0; }), "cuda_mma");
  EXPECT_EQ(kernel_with([](AttentionProblem& problem) {
              problem.key.data += 2;
              problem.key.token_stride = 8;
            }),
            "cuda_mma");
}

// Each sequence has as many queries as keys, so the weights of a key sum to 1.
TEST_F(EmulatedQueue, TheBackwardPassNamesItsKernelAndNeverWaits) {
  const auto kernel_with = [&](const std::function<void(AttentionGradProblem&)>& change) {
    AttentionGradProblem problem;
    AttentionProblem& forward = problem.forward = Ones();
    forward.lse = {.data = Upload(std::vector<uint16_t>(10)), .token_stride = 1};
    const auto first = backend.Prepare(forward);
    queue->Run(*first, {{}, WorkspaceFor(*first)});
    problem.output_grad = forward.query;
    for (HeadsView* grad : {&problem.query_grad, &problem.key_grad, &problem.value_grad}) *grad = Ones().output;
    change(problem);
    const auto kernel = backend.Prepare(problem);
    std::byte* const workspace = WorkspaceFor(*kernel);

    cudaStream_t stream = nullptr;
    cudaStreamCreateWithFlags(&stream, 0);
    std::string name =
        backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream})->Run(*kernel, {{}, workspace});
    EXPECT_EQ(name, kernel->name);
    EXPECT_EQ(emulator::OperationsDone(stream), 0);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    EXPECT_EQ(Download(problem.value_grad.data, ones.size()), ones);
    return name;
  };
  const std::string chosen = on_hopper ? "cuda_wgmma" : "cuda_mma";
  EXPECT_EQ(kernel_with([](AttentionGradProblem& /*problem*/) {}), chosen);
  EXPECT_EQ(kernel_with([](AttentionGradProblem& problem) { problem.forward.blocks.queries = 3; }), chosen);
  EXPECT_EQ(kernel_with([](AttentionGradProblem& problem) { problem.forward.modifiers.soft_cap = 1e9F; }), chosen);
  EXPECT_EQ(kernel_with([](AttentionGradProblem& problem) { problem.forward.key.token_stride = 0; }), "cuda_mma");
}

TEST_F(EmulatedQueue, CublasGetsTheWorkspaceThatNvidiaRecommends) {
  MatmulProblem problem;
  problem.left = TensorView::Contiguous(nullptr, DType::kFloat16, {1, 1, 8});
  problem.right = TensorView::Contiguous(nullptr, DType::kFloat16, {1, 8, 8});
  problem.output = problem.left;
  EXPECT_EQ(backend.Prepare(problem)->workspace_bytes >> 20, on_hopper ? 32 : 4);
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
