// Many host threads, each with two streams of its own, launching everything at once.
#include <malloc.h>

#include <barrier>
#include <numeric>
#include <thread>

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "support/block_sparse_call.h"
#include "support/device.h"

namespace foothill::test {
namespace {

// Every value that it checks depends on the thread and the round, so stale or foreign results show.
class StressWorker {
 public:
  static constexpr int kLaunchesPerRound = 5;

  explicit StressWorker(int id) : id_(id) {
    for (aclrtStream& stream : streams_) EXPECT_OK(aclrtCreateStream(&stream));
    EXPECT_OK(aclrtCreateEvent(&event_));
  }

  void Round(int round) {
    // Attention over equal values gives that value: the float16 whose two bytes are `fill`.
    const int fill = 0x30 + (id_ * 7 + round) % 32;
    const size_t count = size_t{2} * kKeys * 64 * 2;
    EXPECT_OK(aclrtMemsetAsync(attention_.value->storage(), count, fill, count, streams_[0]));
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    EXPECT_OK(attention_.Plan(&size, &executor));
    const DeviceTensor workspace(ACL_UINT8, {static_cast<int64_t>(size) + 1});
    EXPECT_OK(aclnnBlockSparseAttention(workspace.storage(), size, executor, streams_[0]));

    std::vector<double> numbers(40);
    std::iota(numbers.begin(), numbers.end(), id_ * 100000 + round);
    const DeviceTensor source(ACL_INT32, {40});
    const DeviceTensor copy(ACL_INT32, {40});
    const DeviceTensor reversed(ACL_INT32, {40});
    source.Write(numbers);
    EXPECT_OK(aclrtMemcpyAsync(copy.storage(), 160, source.storage(), 160, ACL_MEMCPY_DEVICE_TO_DEVICE, streams_[0]));
    EXPECT_OK(aclrtRecordEvent(event_, streams_[0]));
    EXPECT_OK(aclrtStreamWaitEvent(streams_[1], event_));
    Reverse(copy, reversed);
    Reverse(*attention_.output, rows_);
    EXPECT_OK(aclrtSynchronizeStream(streams_[1]));

    std::ranges::reverse(numbers);
    EXPECT_EQ(reversed.Read(), numbers);
    EXPECT_EQ(rows_.ReadStorage(), std::vector(size_t{2} * 2 * 64 * 2, static_cast<std::byte>(fill)));
  }

  void Close() {
    EXPECT_OK(aclrtDestroyEvent(event_));
    for (aclrtStream stream : streams_) EXPECT_OK(aclrtDestroyStream(stream));
  }

 private:
  static constexpr int64_t kKeys = 4;

  void Reverse(const DeviceTensor& from, const DeviceTensor& to) const {
    const auto back = IntArray({-1});
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    EXPECT_OK(aclnnStridedSliceGetWorkspaceSize(from.get(), back.get(), back.get(), back.get(), 1, 1, 0, 0, 0, to.get(),
                                                &size, &executor));
    EXPECT_OK(aclnnStridedSlice(nullptr, size, executor, streams_[1]));
  }

  int id_;
  std::array<aclrtStream, 2> streams_{};
  aclrtEvent event_ = nullptr;
  BlockSparseCall attention_ = BlockSparseCall::Ones(2, 2, kKeys);
  DeviceTensor rows_{ACL_FLOAT16, {1, 2, 2, 64}};
};

// Returns the heap in use after a fifth of the rounds, and after all.
std::vector<int64_t> RunStress(int launches) {
  constexpr int kThreads = 16;
  const int rounds = launches / kThreads / StressWorker::kLaunchesPerRound;
  std::vector<int64_t> heap;
  std::barrier measure(kThreads, [&]() noexcept { heap.push_back(static_cast<int64_t>(mallinfo2().uordblks)); });
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int id = 0; id < kThreads; ++id) {
    threads.emplace_back([&, id] {
      EXPECT_OK(aclrtSetDevice(id % 8));
      StressWorker worker(id);
      for (int round = 1; round <= rounds; ++round) {
        if (!testing::Test::HasFailure()) worker.Round(round);
        if (round == rounds / 5 || round == rounds) measure.arrive_and_wait();
      }
      worker.Close();
      EXPECT_OK(aclrtResetDevice(id % 8));
    });
  }
  threads.clear();
  return heap;
}

TEST(Stress, SixteenThreadsGetRightResultsInFlatMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  RunStress(4000);  // their heaps are their own
#else
  const std::vector<int64_t> heap = RunStress(100'000);
  RecordProperty("heap_growth", std::to_string(heap[1] - heap[0]));
  EXPECT_LT(heap[1] - heap[0], 512 << 10) << "of " << heap[0];  // one leaked node per launch would be 2.5 MB
#endif
}

TEST(Stress, CheckedModeFindsNothingInIt) {
  InFreshProcess(
      {{"FOOTHILL_CHECK", "1"}},
      [] {
        RunStress(2000);
        EXPECT_OK(aclFinalize());
      },
      testing::Not(testing::HasSubstr("check:")));
}

}  // namespace
}  // namespace foothill::test
