#include <array>
#include <numeric>
#include <string>

#include "aclnnop/aclnn_fused_infer_attention_score_v2.h"
#include "fuzz/arena.h"

namespace foothill::fuzz {

bool FuzzFusedInference(Input& input) {
  Arena arena(input);
  const aclDataType type = input.OneOf({ACL_FLOAT16, ACL_BF16, ACL_FLOAT});
  std::string layout = input.OneOf<const char*>({"BSND", "BNSD", "BSH", "TND", "BNSD_BSND"});
  const bool packed = layout == "TND";
  const int64_t batch = input.Between(1, 3);
  const int64_t kv_heads = input.Between(1, 2);
  const int64_t heads = kv_heads * input.Between(1, 3);
  const auto size = input.OneOf<int64_t>({16, 64, 5});
  const Shape tokens = {input.OneIn(4) ? 1 : input.Between(0, 70), input.Between(0, 150)};
  const auto heads_of = [&](std::string_view own_layout, int64_t sequences, int64_t count, int64_t rows) {
    if (own_layout == "TND") return arena.Tensor(type, {sequences * rows, count, size});
    if (own_layout == "BSH") return arena.Tensor(type, {sequences, rows, count * size});
    return arena.Tensor(
        type, own_layout == "BSND" ? Shape{sequences, rows, count, size} : Shape{sequences, count, rows, size});
  };

  enum Form : uint8_t { kPlain, kPaged, kListed, kPrefixed };
  const int64_t form = input.Between(kPlain, packed ? kPaged : kPrefixed);
  const int64_t page_size = form == kPaged ? input.OneOf<int64_t>({16, 128, 3}) : 0;
  const int64_t prefix = form == kPrefixed ? input.Between(0, 9) : 0;
  const char* const pool_layout = input.OneOf({"BSH", "BNSD"});
  // The arena then finds the members gone, which is only an error code.
  std::array<std::shared_ptr<aclTensorList>, 2> lists;
  std::array<aclTensor*, 2> prefixes{};
  std::array<aclIntArray*, 2> lengths{};
  for (size_t side = 0; side < 2; ++side) {
    std::vector<aclTensor*> members(form == kListed ? batch : 1);
    for (aclTensor*& member : members) {
      member = form == kPaged ? heads_of(pool_layout, 5, kv_heads, page_size)
                              : heads_of(layout, form == kListed ? 1 : batch, kv_heads, tokens[1]);
    }
    lists[side] = {aclCreateTensorList(members.data(), members.size()), aclDestroyTensorList};
    if (form == kPrefixed) prefixes[side] = heads_of(layout, 1, kv_heads, prefix);
    Shape own(batch);
    for (int64_t& length : own) length = input.Between(0, tokens[side]);
    if (packed && (side == 0 || form != kPaged)) std::partial_sum(own.begin(), own.end(), own.begin());
    if (packed || form == kPaged || input.OneIn(2)) lengths[side] = arena.Array(own);
  }

  const int64_t mode = input.Between(0, 4);
  const auto scores = [&](bool present, aclDataType own, int64_t count) {
    return present ? arena.Tensor(own, {input.OneIn(2) ? 1 : batch, count, tokens[0], prefix + tokens[1]}) : nullptr;
  };
  const std::array tensors = {
      heads_of(layout, batch, heads, tokens[0]),
      scores(input.OneIn(2), type, heads),
      scores(mode == 1 || (mode == 0 && input.OneIn(2)), ACL_BOOL, 1),
      form == kPaged ? arena.Tensor(ACL_INT32, {batch, tokens[1] / page_size + 1}, 5) : nullptr,
      heads_of(layout == "BNSD_BSND" ? "BSND" : layout, batch, heads, tokens[0]),
      arena.Tensor(ACL_FLOAT, packed ? Shape{batch * tokens[0], heads, 1} : Shape{batch, heads, tokens[0], 1})};
  const Shape numbers = {input.Hostile(heads),    input.Extreme(3),    input.Extreme(3),
                         input.Hostile(kv_heads), input.Hostile(mode), input.Hostile(page_size)};
  aclIntArray* const prefix_length = input.OneIn(2) ? arena.Array({prefix / 2}) : nullptr;
  Planned plan;
  return plan.Launch(
      aclnnFusedInferAttentionScoreV2GetWorkspaceSize(
          tensors[0], lists[0].get(), lists[1].get(), tensors[1], tensors[2], lengths[0], lengths[1], nullptr, nullptr,
          nullptr, nullptr, nullptr, nullptr, nullptr, tensors[3], nullptr, nullptr, nullptr, nullptr, nullptr, nullptr,
          prefixes[0], prefixes[1], prefix_length, numbers[0], 0.25, numbers[1], numbers[2], layout.data(), numbers[3],
          numbers[4], 0, numbers[5], 0, input.OneIn(2), 0, 0, tensors[4], tensors[5], &plan.size, &plan.executor),
      aclnnFusedInferAttentionScoreV2, arena);
}

}  // namespace foothill::fuzz
