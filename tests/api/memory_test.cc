#include <array>

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "support/device.h"
#include "support/gate.h"

namespace foothill::test {
namespace {

using Memory = DeviceTest;
using FourBytes = std::array<uint8_t, 4>;

TEST_F(Memory, BlocksAreAlignedAndFreedOnce) {
  void* device = nullptr;
  void* host = nullptr;
  ASSERT_OK(aclrtMalloc(&device, 5, ACL_MEM_MALLOC_NORMAL_ONLY));
  ASSERT_OK(aclrtMallocHost(&host, 5));
  EXPECT_EQ((reinterpret_cast<uintptr_t>(device) | reinterpret_cast<uintptr_t>(host)) % 64, 0);
  EXPECT_OK(aclrtMemset(device, 64, 0, 64));  // rounded up to 32, and 32 spare
  EXPECT_REFUSED(aclrtFree(host), ACL_ERROR_RT_MEMORY_FREE, "device memory");
  EXPECT_REFUSED(aclrtFree(static_cast<char*>(device) + 1), ACL_ERROR_RT_MEMORY_FREE, "not the start");
  EXPECT_OK(aclrtFree(device));
  EXPECT_OK(aclrtFreeHost(host));
  EXPECT_REFUSED(aclrtFree(device), ACL_ERROR_RT_MEMORY_FREE, "live block");
  EXPECT_REFUSED(aclrtFree(nullptr), ACL_ERROR_INVALID_PARAM, "devPtr is null");
}

TEST_F(Memory, DeviceBlocksAreAlignedTo512Bytes) {
  std::vector<void*> blocks;
  for (size_t size = 1; size < (size_t{8} << 20); size = size * 2 + 1) {
    ASSERT_OK(aclrtMalloc(&blocks.emplace_back(), size, ACL_MEM_MALLOC_HUGE_FIRST));
    ASSERT_OK(aclrtMallocAlign32(&blocks.emplace_back(), size, ACL_MEM_MALLOC_NORMAL_ONLY));
  }
  for (void* block : blocks) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 512, 0);
    EXPECT_OK(aclrtFree(block));
  }
}

TEST_F(Memory, BadSizesAreRefused) {
  void* block = nullptr;
  EXPECT_REFUSED(aclrtMalloc(&block, 0, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_INVALID_PARAM, "size is 0");
  EXPECT_REFUSED(aclrtMalloc(&block, SIZE_MAX, ACL_MEM_MALLOC_HUGE_FIRST), ACL_ERROR_RT_MEMORY_ALLOCATION, "cannot");
  EXPECT_EQ(block, nullptr);

  const DeviceTensor tensor(ACL_UINT8, {4});
  const FourBytes bytes{};
  EXPECT_REFUSED(aclrtMemcpy(tensor.storage(), 3, bytes.data(), 4, ACL_MEMCPY_HOST_TO_DEVICE),
                 ACL_ERROR_RT_PARAM_INVALID, "destMax is only 3");
  EXPECT_REFUSED(aclrtMemsetAsync(tensor.storage(), 3, 0, 4, stream), ACL_ERROR_RT_PARAM_INVALID, "maxCount");
  EXPECT_REFUSED(aclrtMemcpy(tensor.storage(), 4, nullptr, 4, ACL_MEMCPY_DEFAULT), ACL_ERROR_INVALID_PARAM, "src");
  EXPECT_OK(aclrtMemcpy(nullptr, 0, nullptr, 0, ACL_MEMCPY_DEFAULT));
  EXPECT_TRUE(tensor.Untouched());
}

TEST_F(Memory, QueuedCopiesOfOrdinaryMemoryAreDoneOnReturn) {
  const DeviceTensor tensor(ACL_UINT8, {4});
  const FourBytes sent = {1, 2, 3, 4};
  FourBytes received{};
  ASSERT_OK(aclrtMemcpyAsync(tensor.storage(), 4, sent.data(), 4, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  ASSERT_OK(aclrtMemcpyAsync(received.data(), 4, tensor.storage(), 4, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  EXPECT_EQ(received, sent);
  EXPECT_REFUSED(aclrtMemcpyAsync(received.data(), 4, sent.data(), 4, ACL_MEMCPY_HOST_TO_HOST, stream),
                 ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "HOST_TO_HOST");
}

TEST_F(Memory, QueuedCopiesOfPinnedMemoryWaitTheirTurn) {
  const DeviceTensor tensor(ACL_UINT8, {1});
  uint8_t* pinned = nullptr;
  ASSERT_OK(aclrtMallocHost(reinterpret_cast<void**>(&pinned), 1));
  Gate gate;
  gate.Hold(stream);
  *pinned = 1;
  ASSERT_OK(aclrtMemcpyAsync(tensor.storage(), 1, pinned, 1, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  *pinned = 2;
  ASSERT_OK(aclrtFreeHost(pinned));
  gate.Open();
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_EQ(tensor.Read()[0], 2);
}

TEST_F(Memory, QueuedWorkKeepsFreedInputsAlive) {
  BlockSparseCall call = BlockSparseCall::Ones(1, 8, 8);
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  ASSERT_OK(call.Plan(&bytes, &executor));
  Gate gate;
  gate.Hold(stream);
  ASSERT_OK(aclnnBlockSparseAttention(DeviceTensor(ACL_UINT8, {static_cast<int64_t>(bytes)}).storage(), bytes, executor,
                                      stream));
  call.query = call.key = call.value = call.block_mask = call.lse = std::nullopt;
  // These would take the freed blocks, and fill them with NaN.
  std::vector<DeviceTensor> successors;
  std::generate_n(std::back_inserter(successors), 8, [] { return DeviceTensor(ACL_FLOAT16, {8, 64}); });
  gate.Open();
  ASSERT_OK(aclrtSynchronizeStream(stream));
  EXPECT_THAT(call.output->Read(), testing::Each(1.0));
}

TEST_F(Memory, IsReported) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ASSERT_OK(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
  EXPECT_GT(free_bytes, 0);
  EXPECT_LE(free_bytes, total_bytes);
}

}  // namespace
}  // namespace foothill::test
