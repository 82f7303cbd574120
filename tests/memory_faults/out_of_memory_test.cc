// A program of its own, because it replaces operator new. Nothing in Workload allocates on the test's side.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <new>
#include <set>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "aclnnop/aclnn_block_sparse_attention.h"
#include "aclnnop/aclnn_strided_slice.h"
#include "hccl/hccl.h"

namespace {

constexpr int64_t kPlenty = int64_t{1} << 60;
std::atomic<int64_t> allocations_left = kPlenty;  // in all threads; from then on each one fails

}  // namespace

void* operator new(size_t bytes) {
  void* memory = --allocations_left < 0 ? nullptr : std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
// Not inlined, or GCC takes the pair for a mismatch.
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace {

// On two devices: fill, attend, reverse the result, and sum that over the ranks. It stops at the first failure.
class Workload {
 public:
  Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  ~Workload() {
    for (const Rank& rank : ranks_) HcclCommDestroy(rank.comm);
    for (const Rank& rank : ranks_) {
      aclrtResetDeviceForce(static_cast<int32_t>(&rank - ranks_.data()));
      aclDestroyAclOpExecutor(rank.executor);
      aclDestroyIntArray(rank.back);
      for (aclTensor* tensor : rank.tensors) aclDestroyTensor(tensor);
      for (void* block : rank.blocks) aclrtFree(block);
    }
  }

  // The first status that is not 0.
  int Run() {
    std::array<int32_t, 2> devices = {0, 1};
    std::array<HcclComm, 2> comms{};
    if (Failed(HcclCommInitAll(2, devices.data(), comms.data()))) return status_;
    for (const int device : devices) ranks_[device].comm = comms[device];
    for (const int device : devices) {
      if (Failed(aclrtSetDevice(device)) || !Launch(ranks_[device])) return status_;
    }
    for (Rank& rank : ranks_) {
      if (Failed(aclrtSynchronizeStream(rank.stream))) return status_;
    }
    Failed(aclrtMemcpy(&result_, 2, ranks_[0].blocks[2], 2, ACL_MEMCPY_DEVICE_TO_HOST));
    return status_;
  }

  bool right() const { return result_ == 0x403C; }  // twice the float16 0x3C3C

 private:
  static constexpr std::array<int64_t, 4> kShape = {1, 4, 8, 64};
  static constexpr size_t kElements = size_t{4} * 8 * 64;

  struct Rank {
    HcclComm comm = nullptr;
    aclrtStream stream = nullptr;
    std::array<void*, 3> blocks{};
    std::array<aclTensor*, 3> tensors{};
    aclIntArray* back = nullptr;
    aclOpExecutor* executor = nullptr;
  };

  bool Failed(int status) { return (status_ = status) != 0; }
  bool Failed(const void* made) { return Failed(made == nullptr ? ACL_ERROR_RT_MEMORY_ALLOCATION : 0); }

  bool Launch(Rank& rank) {
    auto& [comm, stream, blocks, tensors, back, executor] = rank;
    for (size_t index = 0; index < blocks.size(); ++index) {
      if (Failed(aclrtMalloc(&blocks[index], 2 * kElements, ACL_MEM_MALLOC_HUGE_FIRST))) return false;
      tensors[index] =
          aclCreateTensor(kShape.data(), 4, ACL_FLOAT16, nullptr, 0, ACL_FORMAT_ND, kShape.data(), 4, blocks[index]);
      if (Failed(tensors[index])) return false;
    }
    const int64_t minus_one = -1;
    char* layout = const_cast<char*>("BNSD");
    uint64_t size = 0;
    back = aclCreateIntArray(&minus_one, 1);
    return !(
        Failed(back) || Failed(aclrtCreateStream(&stream)) ||
        Failed(aclrtMemsetAsync(blocks[0], 2 * kElements, 0x3C, 2 * kElements, stream)) ||
        Failed(aclnnBlockSparseAttentionGetWorkspaceSize(
            tensors[0], tensors[0], tensors[0], nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, layout, layout, 4,
            0, 0.125, 0, 0, INT32_MAX, INT32_MAX, 0, tensors[1], nullptr, &size, &executor)) ||
        Failed(aclnnBlockSparseAttention(nullptr, size, executor, stream)) ||
        Failed(aclnnStridedSliceGetWorkspaceSize(tensors[1], back, back, back, 1, 1, 0, 0, 0, tensors[2], &size,
                                                 &executor)) ||
        Failed(aclnnStridedSlice(nullptr, size, executor, stream)) ||
        Failed(HcclAllReduce(blocks[2], blocks[2], kElements, HCCL_DATA_TYPE_FP16, HCCL_REDUCE_SUM, comm, stream)));
  }

  std::array<Rank, 2> ranks_;
  int status_ = 0;
  uint16_t result_ = 0;
};

bool WorksNow() {
  Workload workload;
  return workload.Run() == 0 && workload.right();
}

TEST(OutOfMemory, EachAllocationInTurnMayFail) {
  std::set<int> statuses;
  for (int64_t allowed = 0; !statuses.contains(0); ++allowed) {
    {
      Workload workload;
      allocations_left = allowed;
      const int status = workload.Run();
      allocations_left = kPlenty;
      ASSERT_TRUE(status != 0 || workload.right()) << "after " << allowed;
      statuses.insert(status);
    }
    ASSERT_TRUE(WorksNow()) << "after " << allowed << ": " << aclGetRecentErrMsg();
  }
  EXPECT_TRUE(statuses.contains(ACL_ERROR_RT_MEMORY_ALLOCATION) && statuses.contains(ACLNN_ERR_RUNTIME_ERROR));
}

// What `ulimit -v` sets, at this much above the address space in use.
void LimitAddressSpace(rlim_t room) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = room == RLIM_INFINITY ? limit.rlim_max : pages * sysconf(_SC_PAGESIZE) + room;
  setrlimit(RLIMIT_AS, &limit);
}

// In a new process, so that the limit also meets the start of the streams' threads and of the pool's.
int RunWithRoomOf(rlim_t room) {
  setenv("FOOTHILL_THREADS", "4", /*replace=*/1);
  LimitAddressSpace(room);
  void* block = nullptr;
  if (aclrtSetDevice(0) == 0 && aclrtMalloc(&block, room + (1 << 20), {}) != ACL_ERROR_RT_MEMORY_ALLOCATION) return 1;
  if (room >= 4 << 20 && aclrtMalloc(&block, 1024, {}) != 0) return 2;
  {
    Workload workload;
    if (workload.Run() == 0 ? !workload.right() : room > 1 << 30) return 3;
  }
  LimitAddressSpace(RLIM_INFINITY);
  return WorksNow() ? 0 : 4;
}

TEST(OutOfMemoryDeathTest, ALimitOnAddressSpaceGivesErrorCodes) {
  for (rlim_t megabytes = 1; megabytes < 3000; megabytes += megabytes < 40 ? 2 : megabytes / 3) {
    EXPECT_EXIT(std::exit(RunWithRoomOf(megabytes << 20)), testing::ExitedWithCode(0), "") << megabytes << " MiB";
  }
}

}  // namespace

int main(int argc, char** argv) {
  setenv("ASCEND_GLOBAL_LOG_LEVEL", "4", /*replace=*/0);
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  return RUN_ALL_TESTS();
}
