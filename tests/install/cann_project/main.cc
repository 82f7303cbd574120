// C++11, and nothing that Ascend lacks. All-ones attention gives 1, and an LSE of sqrt(128) + ln(128).
#include <cmath>
#include <string>

#include "../../../examples/example_support.h"
#include "aclnnop/level2/aclnn_block_sparse_attention.h"
#include "opdev/fp16_t.h"

int main() {
  const example::Session session;
  const example::Tensor ones(std::vector<op::fp16_t>(128 * 128, 1.0F), {1, 1, 128, 128}, ACL_FLOAT16);
  const example::Tensor mask(std::vector<int8_t>(1, 1), {1, 1, 1, 1}, ACL_INT8);
  const example::Tensor out(std::vector<op::fp16_t>(128 * 128, 0), {1, 1, 128, 128}, ACL_FLOAT16);
  const example::Tensor lse(std::vector<float>(128), {1, 1, 128, 1}, ACL_FLOAT);
  std::string layout = "BNSD";
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  example::Check(aclnnBlockSparseAttentionGetWorkspaceSize(
      ones.get(), ones.get(), ones.get(), mask.get(), nullptr, nullptr, nullptr, nullptr, nullptr, &layout[0],
      &layout[0], 1, 0, 1 / std::sqrt(128.0), 0, 0, INT32_MAX, INT32_MAX, 1, out.get(), lse.get(), &size, &executor));
  const example::Buffer workspace(size);
  example::Check(aclnnBlockSparseAttention(workspace.data(), size, executor, session.stream()));
  example::Check(aclrtSynchronizeStream(session.stream()));
  const bool right = out.Download<op::fp16_t>().back() == 1 && std::fabs(lse.Download<float>().back() - 16.1657) < 1e-3;
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
