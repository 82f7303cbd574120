#include "support/block_sparse_call.h"

#include "aclnnop/aclnn_block_sparse_attention.h"

namespace foothill::test {

BlockSparseCall BlockSparseCall::Ones(int64_t heads, int64_t queries, int64_t keys) {
  const auto ones = [](aclDataType type, const Shape& shape) {
    DeviceTensor tensor(type, shape);
    tensor.Fill([] { return 1; });
    return tensor;
  };
  BlockSparseCall call;
  call.query = ones(ACL_FLOAT16, {1, heads, queries, 64});
  call.key = ones(ACL_FLOAT16, {1, heads, keys, 64});
  call.value = ones(ACL_FLOAT16, {1, heads, keys, 64});
  call.block_mask = ones(ACL_INT8, {1, heads, (queries + 127) / 128, (keys + 127) / 128});
  call.output = DeviceTensor(ACL_FLOAT16, {1, heads, queries, 64});
  call.lse = DeviceTensor(ACL_FLOAT, {1, heads, queries, 1});
  call.kv_heads = heads;
  call.lse_flag = 1;
  return call;
}

int BlockSparseCall::Plan(uint64_t* workspace_size, aclOpExecutor** executor) const {
  const auto tensor = [](const std::optional<DeviceTensor>& given) { return given ? given->get() : nullptr; };
  const auto array = [](const std::optional<Shape>& given) { return given ? IntArray(*given) : nullptr; };
  const auto text = [](const std::optional<std::string>& given) {
    return given ? const_cast<char*>(given->c_str()) : nullptr;
  };
  return aclnnBlockSparseAttentionGetWorkspaceSize(
      tensor(query), tensor(key), tensor(value), tensor(block_mask), tensor(token_mask), array(block_shape).get(),
      array(query_lengths).get(), array(key_lengths).get(), tensor(block_table), text(query_layout), text(key_layout),
      kv_heads, mask_type, scale, inner_precise, page_size, tokens_before, tokens_after, lse_flag, tensor(output),
      tensor(lse), workspace_size, executor);
}

int BlockSparseCall::Run(aclrtStream stream) const {
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  const int status = Plan(&workspace_size, &executor);
  return status != 0 ? status : LaunchAndWait(aclnnBlockSparseAttention, workspace_size, executor, stream);
}

}  // namespace foothill::test
