// Launches that a CUDA graph captures on a caller's stream, as from Python, and what its replays see.
#include <bit>
#include <numeric>

#include "emulated_queue.h"

namespace foothill {
namespace {

class CudaGraph : public EmulatedQueue {
 protected:
  CudaGraph() {
    cudaSetDevice(1);
    cudaStreamCreateWithFlags(&stream, 0);
  }

  ~CudaGraph() override {
    cudaGraphExecDestroy(executable_);
    cudaStreamDestroy(stream);
  }

  void Call(const Problem& problem, std::byte* workspace) {
    PrepareAndRun(*backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream}), problem, workspace);
  }

  // Each call's kernel and queue are gone before the capture ends. The calls share a workspace, as PyTorch's may.
  void Capture(const std::vector<Problem>& problems) {
    for (const Problem& problem : problems) {
      workspace_bytes_ = std::max(workspace_bytes_, backend.Prepare(problem)->workspace_bytes);
    }
    workspace_ = Upload(std::vector<uint16_t>(workspace_bytes_ / 2 + 1));
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (const Problem& problem : problems) Call(problem, workspace_);
    cudaGraph_t graph = nullptr;
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable_, graph, 0);
    cudaGraphDestroy(graph);
    cudaStreamSynchronize(stream);
    EXPECT_EQ(emulator::OperationsDone(stream), 0);
  }

  void Replay() {
    queue->Fill(workspace_, 0xFF, workspace_bytes_);
    queue->Finish();
    cudaGraphLaunch(executable_, stream);
    cudaStreamSynchronize(stream);
  }

  template <class T>
  void Send(std::byte* to, const std::vector<T>& values) const {
    queue->Copy(to, values.data(), values.size() * sizeof(T));
  }

  cudaStream_t stream = nullptr;

 private:
  cudaGraphExec_t executable_ = nullptr;
  std::byte* workspace_ = nullptr;
  size_t workspace_bytes_ = 0;
};

// One sequence in bfloat16. Queries and keys are 0, so all visible keys weigh the same until dropout.
class CapturedAttention : public CudaGraph {
 protected:
  static constexpr int64_t kBlock = 128;
  static constexpr int64_t kColumns = 8;  // of the block mask
  static constexpr int64_t kPage = 16;

  void Describe(int32_t queries, int32_t keys) {
    lengths = {queries, keys};
    room_ = {queries, keys};
    std::iota(pages.begin(), pages.end(), 0);
    std::vector<uint16_t> values(keys * kSize);
    for (int64_t index = 0; index < keys * kSize; ++index) {
      values[index] = std::bit_cast<uint32_t>(ValueOf(index / kSize)) >> 16;
    }
    problem.input_type = problem.output_type = DType::kBfloat16;
    problem.heads = problem.kv_heads = 1;
    problem.key_size = problem.value_size = kSize;
    problem.sequences = {{.queries = queries, .keys = keys}};
    problem.device_lengths = {lengths_, lengths_ + sizeof(int32_t), false, false, room_};
    problem.query = Rows(queries);
    problem.key = Rows(keys);
    problem.value = {.data = Upload(values), .token_stride = kSize};
    problem.output = Rows(queries);
    problem.lse = {.data = Rows(queries).data, .token_stride = 1};
    problem.blocks = {.present = true, .kept = {.data = kept_, .token_stride = kColumns}};
    problem.dropout = {seed_, Dropout::kOutcomes / 2, 2};
  }

  void UsePages() {
    problem.key.sequence_stride = problem.value.sequence_stride = kPage * kSize;
    problem.pages = {.size = kPage, .count = room_.keys / kPage, .table = pages_, .sequence_stride = 0};
  }

  HeadsView Rows(int64_t count, uint16_t value = 0) {
    return {.data = Upload(std::vector<uint16_t>(count * kSize, value)), .token_stride = kSize};
  }

  void SendAndReplay() {
    Send(kept_, kept);
    Send(lengths_, lengths);
    Send(pages_, pages);
    Send(seed_, std::vector{seed});
    queue->Fill(problem.output.data, 0xFF, 2 * room_.queries * kSize);
    Replay();
  }

  void ExpectReplaySees(const char* change) {
    SCOPED_TRACE(change);
    SendAndReplay();
    std::vector<double> outputs(room_.queries);
    std::vector<double> value_grads(room_.keys);  // for an output gradient of 1
    for (int64_t query = 0; query < lengths[0]; ++query) {
      std::vector<int64_t> visible;
      for (int64_t key = 0; key < lengths[1]; ++key) {
        if (kept[query / kBlock * kColumns + key / kBlock] != 0) visible.push_back(key);
      }
      for (const int64_t key : visible) {
        if (!problem.dropout.Keeps(Dropout::Row(Dropout::PlaneKey(seed, 0, 0), query), key)) continue;
        const double weight = problem.dropout.scale / static_cast<double>(visible.size());
        outputs[query] += weight * ValueOf(pages[key / kPage] * kPage + key % kPage);
        value_grads[key] += weight;
      }
    }
    ExpectRows(problem.output, outputs);
    if (value_grad.data != nullptr) ExpectRows(value_grad, value_grads);
  }

  void ExpectReplaysSeeEachChange() {
    ExpectReplaySees("nothing");
    kept[1] = kept[kColumns] = 0;
    ExpectReplaySees("the block mask");
    lengths = {lengths[0] - lengths[0] / 8, lengths[1] * 5 / 8 + 3};
    ExpectReplaySees("the lengths");
    ++seed;
    ExpectReplaySees("the seed");
  }

  AttentionProblem problem;
  HeadsView value_grad;
  std::vector<uint8_t> kept = std::vector<uint8_t>(2 * kColumns, 1);
  std::vector<int32_t> lengths;
  std::vector<int32_t> pages = std::vector<int32_t>(kColumns * kBlock / kPage);
  uint64_t seed = 1;

 private:
  // Small integers, which bfloat16 holds exactly. Their mean differs from page to page.
  static float ValueOf(int64_t row) {
    const int64_t value = row % 7 + row / kPage;
    return static_cast<float>(value);
  }

  // No sum cancels, and each is rounded to bfloat16 twice: in its weights and at its end.
  void ExpectRows(const HeadsView& rows, const std::vector<double>& expected) const {
    const std::vector<uint16_t> bits = Download(rows.data, expected.size() * kSize);
    for (size_t index = 0; index < bits.size(); ++index) {
      const size_t row = index / kSize;
      ASSERT_NEAR(std::bit_cast<float>(uint32_t{bits[index]} << 16), expected[row], expected[row] / 120) << row;
    }
  }

  Lengths room_;
  std::byte* const kept_ = Upload(std::vector<uint16_t>(kColumns));
  std::byte* const lengths_ = Upload(std::vector<uint16_t>(4));
  std::byte* const pages_ = Upload(std::vector<uint16_t>(2 * pages.size()));
  std::byte* const seed_ = Upload(std::vector<uint16_t>(4));
};

TEST_F(CapturedAttention, Prefill) {
  Describe(160, 256);
  Capture({problem});
  ExpectReplaysSeeEachChange();
}

TEST_F(CapturedAttention, PagedDecoding) {
  Describe(1, 1024);
  UsePages();
  Capture({problem});
  ExpectReplaysSeeEachChange();
  std::ranges::reverse(pages);
  ExpectReplaySees("the page table");

  pages[2] = 64;
  SendAndReplay();
  EXPECT_THAT([&] { Call(CopyProblem{TensorView::Bytes(nullptr, 0), TensorView::Bytes(nullptr, 0)}, nullptr); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("blockTable[0,2] is 64")));
  pages[2] = 0;
  ExpectReplaySees("the mended page table");
}

TEST_F(CapturedAttention, ForwardAndBackward) {
  constexpr uint16_t kBfloat16One = 0x3F80;
  Describe(160, 256);
  AttentionGradProblem backward;
  backward.forward = problem;
  backward.output_grad = Rows(160, kBfloat16One);
  backward.query_grad = Rows(160);
  backward.key_grad = Rows(256);
  backward.value_grad = value_grad = Rows(256, 0xFFFF);
  backward.key_rows = 256;
  Capture({problem, backward});
  ExpectReplaysSeeEachChange();
}

TEST_F(CudaGraph, ASliceReadsItsInputAtEachReplay) {
  std::byte* const from = Upload({1, 2, 3, 4, 5});
  std::byte* const to = Upload({0, 0, 0});
  Capture({CopyProblem{TensorView::Contiguous(to, DType::kFloat16, {3}), {from + 8, DType::kFloat16, {3}, {-2}}}});
  Replay();
  EXPECT_THAT(Download(to, 3), testing::ElementsAre(5, 3, 1));
  Send(from, std::vector<uint16_t>{6, 7, 8, 9, 10});
  Replay();
  EXPECT_THAT(Download(to, 3), testing::ElementsAre(10, 8, 6));
}

// The tests above would pass on an emulator that allowed anything.
using CudaGraphDeathTest = CudaGraph;

TEST_F(CudaGraphDeathTest, WhatACaptureForbidsIsAMisuse) {
  std::byte* const block = Upload({0});
  const auto callers = backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream});
  const auto captured = [&](const std::function<void()>& call) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    call();
  };
  EXPECT_DEATH(captured([&] { cudaStreamSynchronize(stream); }), "a wait for a stream that is being captured");
  EXPECT_DEATH(captured([&] { callers->Finish(); }), "an event on a stream that is being captured");
  EXPECT_DEATH(captured([&] { queue->Finish(); }), "a wait during a capture");
  EXPECT_DEATH(captured([&] { backend.Allocate(MemoryKind::kPinnedHost, 1, 8); }), "an allocation during a capture");
  EXPECT_DEATH(captured([&] { callers->Copy(block, ones.data(), 2); }), "a captured copy of pageable memory");
}

}  // namespace
}  // namespace foothill
