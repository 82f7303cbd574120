#include "support/fused_call.h"

#include "aclnnop/aclnn_fused_infer_attention_score_v2.h"
#include "support/device.h"

namespace foothill::test {
namespace {

// A list destroys its members, so it gets descriptors of its own.
std::shared_ptr<aclTensorList> ListOfTwins(const std::vector<DeviceTensor>& tensors) {
  std::vector<const aclTensor*> twins;
  for (const DeviceTensor& tensor : tensors) {
    int64_t* strides = nullptr;
    uint64_t rank = 0;
    int64_t offset = 0;
    EXPECT_OK(aclGetViewStrides(tensor.get(), &strides, &rank));
    EXPECT_OK(aclGetViewOffset(tensor.get(), &offset));
    const int64_t* const shape = tensor.shape().data();
    twins.push_back(
        aclCreateTensor(shape, rank, tensor.type(), strides, offset, ACL_FORMAT_ND, shape, rank, tensor.storage()));
    delete[] strides;
  }
  return {aclCreateTensorList(twins.data(), twins.size()), aclDestroyTensorList};
}

}  // namespace

FusedCall FusedCall::Small(aclDataType type, int64_t queries) {
  FusedCall call;
  call.query = DeviceTensor(type, {1, queries, 1, 16});
  call.output = DeviceTensor(type, {1, queries, 1, 16});
  call.keys = call.values = {DeviceTensor(type, {1, 4, 1, 16})};
  return call;
}

int FusedCall::Plan(uint64_t* workspace_size, aclOpExecutor** executor) const {
  const auto tensor = [](const std::optional<DeviceTensor>& given) { return given ? given->get() : nullptr; };
  const auto array = [](const Shape& given) { return given.empty() ? nullptr : IntArray(given); };
  std::string text = layout;
  return aclnnFusedInferAttentionScoreV2GetWorkspaceSize(
      tensor(query), ListOfTwins(keys).get(), ListOfTwins(values).get(), tensor(pse_shift), tensor(mask),
      array(query_lengths).get(), array(key_lengths).get(), nullptr, nullptr, nullptr, nullptr, nullptr,
      tensor(antiquant_scale), nullptr, tensor(block_table), nullptr, tensor(kv_padding), nullptr, nullptr, nullptr,
      nullptr, tensor(key_prefix), tensor(value_prefix), array(prefix_length).get(), heads, scale, pre_tokens,
      next_tokens, text.data(), kv_heads, sparse_mode, inner_precise, block_size, 0, lse_flag, 0, 0, tensor(output),
      tensor(lse), workspace_size, executor);
}

int FusedCall::Run(aclrtStream stream) const {
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  const int status = Plan(&workspace_size, &executor);
  return status != 0 ? status : LaunchAndWait(aclnnFusedInferAttentionScoreV2, workspace_size, executor, stream);
}

}  // namespace foothill::test
