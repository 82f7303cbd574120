#include "support/gate.h"

#include "aclnnop/aclnn_block_sparse_attention.h"
#include "support/device.h"

namespace foothill::test {

Gate::Gate() : call_(BlockSparseCall::Ones(1, 64, 1)) {
  // Many keys in the memory of one, and too few queries to be split over threads.
  call_.key = call_.value = DeviceTensor(ACL_FLOAT16, {1, 1, 1 << 16, 64}, {0, 0, 0, 1});
  call_.block_mask.reset();
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;
  void* workspace = nullptr;
  EXPECT_OK(aclrtCreateStream(&busy_));
  EXPECT_OK(aclrtCreateEvent(&done_));
  EXPECT_OK(call_.Plan(&bytes, &executor));
  EXPECT_OK(aclSetAclOpExecutorRepeatable(executor));
  EXPECT_OK(aclrtMalloc(&workspace, bytes + 1, ACL_MEM_MALLOC_HUGE_FIRST));
  for (int launch = 0; launch < 4000; ++launch) EXPECT_OK(aclnnBlockSparseAttention(workspace, bytes, executor, busy_));
  EXPECT_OK(aclrtRecordEvent(done_, busy_));
  EXPECT_OK(aclDestroyAclOpExecutor(executor));
  EXPECT_OK(aclrtFree(workspace));
}

void Gate::Hold(aclrtStream stream) const { EXPECT_OK(aclrtStreamWaitEvent(stream, done_)); }

void Gate::Open() {
  if (busy_ == nullptr) return;
  EXPECT_OK(aclrtDestroyStreamForce(std::exchange(busy_, nullptr)));
  EXPECT_OK(aclrtDestroyEvent(done_));
}

}  // namespace foothill::test
