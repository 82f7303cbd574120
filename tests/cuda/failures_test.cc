// Lengths and page tables that only the device knows: how a bad one fails its launch, and who hears of it.
#include <future>

#include "emulated_queue.h"

namespace foothill {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class DeviceTables : public EmulatedQueue {
 protected:
  // Two sequences of at most three tokens, packed into five rows.
  DeviceTables() {
    problem.sequences.assign(2, {.queries = 3, .keys = 3});
    problem.device_lengths = {table, table + 8, true, true, {5, 5}};
    Set({2, 3, 2, 3});
  }

  // Two pages of two keys.
  void UsePages() {
    problem.device_lengths.packed_keys = false;
    problem.key.sequence_stride = problem.value.sequence_stride = 2 * kSize;
    problem.pages = {.size = 2, .count = 2, .table = table + 16, .sequence_stride = 2};
  }

  void Set(const std::vector<int32_t>& numbers) const { queue->Copy(table, numbers.data(), 4 * numbers.size()); }

  // Every launch uses the first one's kernel and workspace, as a graph's replay does.
  void Launch(Queue& on) {
    if (!kernel_) {
      kernel_ = backend.Prepare(problem);
      workspace_ = WorkspaceFor(*kernel_);
    }
    on.Run(*kernel_, {{}, workspace_});
  }

  std::string FailureWith(const std::vector<int32_t>& numbers) {
    Set(numbers);
    Launch(*queue);
    try {
      queue->Finish();
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::kKernelFailed);
      return error.what();
    }
    return "";
  }

  // The first feature of each row.
  std::vector<uint16_t> Outputs() const {
    std::vector<uint16_t> firsts;
    const std::vector<uint16_t> all = Download(problem.output.data, ones.size());
    for (size_t index = 0; index < all.size(); index += kSize) firsts.push_back(all[index]);
    return firsts;
  }

  AttentionProblem problem = Ones();
  std::byte* const table = Upload(std::vector<uint16_t>(16));

 private:
  std::unique_ptr<const Kernel> kernel_;
  std::byte* workspace_ = nullptr;
};

TEST_F(DeviceTables, EachLaunchReadsTheLengthsAnew) {
  EXPECT_EQ(FailureWith({2, 3, 2, 3}), "");
  EXPECT_THAT(Outputs(), testing::Each(kFloat16One));
  EXPECT_EQ(FailureWith({1, 2, 0, 3}), "");
  EXPECT_THAT(Outputs(), testing::ElementsAre(0, kFloat16One, kFloat16One, 0, 0));
}

TEST_F(DeviceTables, ABadLengthFailsOnlyItsOwnLaunch) {
  EXPECT_EQ(FailureWith({-1, 3, 2, 3}), "sequence 0 has -1 queries, expected 0 to 3");
  EXPECT_EQ(FailureWith({2, 3, 1, 4}), "sequence 1 has 4 keys, expected 0 to 3");
  EXPECT_EQ(FailureWith({3, 3, 2, 3}), "sequence 1 has 3 queries, expected 0 to 2");
  EXPECT_EQ(FailureWith({2, 3, 3, 3}), "sequence 1 has 3 keys, expected 0 to 2");
  EXPECT_THAT(FailureWith({INT32_MAX, INT32_MAX, INT32_MIN, INT32_MAX}), HasSubstr("sequence "));
  EXPECT_EQ(FailureWith({2, 3, 2, 3}), "");
  EXPECT_THAT(Outputs(), testing::Each(kFloat16One));
}

// More sequences than a warp lays out at a time.
TEST_F(DeviceTables, ManyLengthsLieEndToEnd) {
  constexpr size_t kCount = 70;
  std::vector<uint16_t> halves(4 * kCount);
  for (const size_t sequence : {3, 31, 32, 65}) halves[2 * sequence] = 1;
  for (const size_t sequence : {3, 32, 40, 65}) halves[2 * (kCount + sequence)] = 1;
  const std::byte* const lengths = Upload(halves);
  problem.sequences.assign(kCount, {.queries = 1, .keys = 1});
  problem.device_lengths = {lengths, lengths + 4 * kCount, true, true, {5, 5}};
  Launch(*queue);
  EXPECT_THAT(Outputs(), testing::ElementsAre(kFloat16One, 0, kFloat16One, kFloat16One, 0));
}

TEST_F(DeviceTables, OnlyThePagesOfASequencesKeysAreChecked) {
  UsePages();
  EXPECT_EQ(FailureWith({2, 3, 2, 3, 1, -7, 0, 1}), "");
  EXPECT_THAT(Outputs(), testing::Each(kFloat16One));
  EXPECT_THAT(FailureWith({2, 3, 3, 3, 1, -7, 0, 1}), HasSubstr("blockTable[0,1] is -7"));
  EXPECT_THAT(FailureWith({2, 3, 2, 3, 1, 0, 0, 2}), HasSubstr("blockTable[1,1] is 2"));
  EXPECT_THAT(Outputs(), testing::ElementsAre(kFloat16One, kFloat16One, 0, 0, 0));
}

TEST_F(DeviceTables, WhenDoneBlamesTheLaunchThatFailed) {
  std::promise<void> both_ran;
  std::array<std::promise<bool>, 2> failed;
  Launch(*queue);
  queue->WhenDone([&](const std::exception_ptr& /*failure*/) { both_ran.get_future().wait(); });
  queue->WhenDone([&](const std::exception_ptr& failure) { failed[0].set_value(failure != nullptr); });
  Set({9});
  Launch(*queue);
  queue->WhenDone([&](const std::exception_ptr& failure) { failed[1].set_value(failure != nullptr); });
  int32_t copied = 0;
  queue->Copy(&copied, table, sizeof(copied));  // which runs the stream
  both_ran.set_value();
  EXPECT_FALSE(failed[0].get_future().get());
  EXPECT_TRUE(failed[1].get_future().get());
  queue.reset();
}

TEST_F(DeviceTables, OnACallersStreamALaterCallReportsItOnce) {
  Set({9});
  queue->Finish();
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, 0);
  const auto call = [&] { Launch(*backend.CreateQueue({.device = 1, .stop = {}, .cuda_stream = stream})); };
  call();
  EXPECT_EQ(emulator::OperationsDone(stream), 0);
  cudaStreamSynchronize(stream);
  Set({2});
  queue->Finish();
  EXPECT_THAT(call, ThrowsMessage<Error>(HasSubstr("an earlier launch on this GPU failed: sequence 0 has 9 queries")));
  call();
  cudaStreamSynchronize(stream);
  EXPECT_THAT(Outputs(), testing::Each(kFloat16One));
  cudaStreamDestroy(stream);
}

}  // namespace
}  // namespace foothill
