#include "ops/fused_inference/fused_inference.h"

#include <algorithm>

#include "core/error.h"
#include "ops/attention/front.h"
#include "ops/copy/parts.h"
#include "ops/fused_inference/heads.h"

namespace foothill {
namespace {

// What hides and shifts scores. The tensors are [B or 1, N or 1, queries, keys].
struct FusedScores {
  Band band;
  std::optional<TensorView> mask;
  std::optional<TensorView> bias;
};

void CheckFusedTypes(const FusedInference& call, const Policy& policy) {
  const auto check = [&](const TensorView& view, std::string_view name) {
    if (view.type == DType::kInt8 || view.type == DType::kInt4) {
      Refuse("{} is {}, expected FLOAT16 or BF16: Foothill has no quantised form of this operator", name,
             NameOf(view.type));
    }
    if (!IsHalf(view.type) && view.type != DType::kFloat32)
      Refuse("{} is {}, expected FLOAT16 or BF16", name, NameOf(view.type));
    if (view.type == DType::kFloat32) policy.Extension(fmt::format("{} is FLOAT, expected FLOAT16 or BF16", name));
    if (!view.contiguous()) policy.Unportable("a tensor is not contiguous");
  };
  check(call.query, "query");
  for (const TensorView& key : call.keys) check(key, "key");
  for (const TensorView& value : call.values) check(value, "value");
  check(call.output, "attentionOut");
  if (call.pse_shift) check(*call.pse_shift, "pseShift");
}

// Ascend reads its causal masks from this fixed triangle. The band says all that it holds.
bool IsFixedTriangle(const TensorView& mask) {
  constexpr int64_t kSide = 2048;
  return mask.rank() >= 2 && mask.rank() <= 4 && mask.shape.back() == kSide && mask.shape[mask.rank() - 2] == kSide &&
         mask.elements() == kSide * kSide;
}

TensorView MaskInFourDims(TensorView mask, bool decodes) {
  if (mask.rank() == 2) mask = WithAxis(mask, decodes ? 1 : 0, 1, 0);
  if (mask.rank() == 3) mask = WithAxis(mask, 1, 1, 0);
  return mask;
}

FusedScores ReadFusedScores(const FusedInference& call, const FusedHeads& heads, const Policy& policy) {
  const int64_t mode = call.sparse_mode;
  if (mode < 0 || mode > 4) Refuse("sparseMode is {}, expected 0 to 4", mode);
  const bool triangle = mode >= 2 && call.mask && IsFixedTriangle(*call.mask);
  FusedScores scores{.band = {}, .mask = std::nullopt, .bias = call.pse_shift};
  if (call.mask && !triangle) scores.mask = MaskInFourDims(*call.mask, heads.decodes());
  if (!heads.decodes()) {
    if (mode == 1 && !call.mask) Refuse("attenMask is null, but sparseMode 1 needs it");
    if (mode >= 2 && !call.mask) policy.Unportable("attenMask is null with a sparseMode of 2 to 4");
    if (mode >= 2 && scores.mask) {
      Refuse("attenMask is {}, expected the [2048,2048] triangle with sparseMode {}", ToString(call.mask->shape), mode);
    }
    if (mode == 4 || (mode == 0 && call.mask)) scores.band = {call.pre_tokens, call.next_tokens, mode == 4};
    if (mode == 2 || mode == 3) scores.band = {Band::kUnbounded, 0, mode == 3};
  }

  const auto longest = [](const Dims& lengths) { return lengths.empty() ? 0 : std::ranges::max(lengths); };
  const Dims least = {std::ssize(heads.query_lengths), call.heads, longest(heads.query_lengths),
                      longest(heads.key_lengths)};
  const auto check = [&](const TensorView& view, const TensorView& given, std::string_view name) {
    const Dims& shape = view.shape;
    if (view.rank() != 4 || (shape[0] != 1 && shape[0] != least[0]) || (shape[1] != 1 && shape[1] != least[1]) ||
        shape[2] < least[2] || shape[3] < least[3]) {
      Refuse("{} is {}, which does not cover the scores, {} = [B, N, the longest lengths]", name, ToString(given.shape),
             ToString(least));
    }
  };
  if (scores.mask) check(*scores.mask, *call.mask, "attenMask");
  if (scores.bias) check(*scores.bias, *scores.bias, "pseShift");
  return scores;
}

// With a list of keys, each sequence is a request of its own.
void AddFusedRequest(const FusedInference& call, const FusedHeads& heads, const FusedScores& scores, size_t index,
                     PlanBuilder& builder) {
  const bool listed = heads.keys.size() > 1;
  const auto own = [&](const TensorView& view) {
    return listed && view.shape[0] > 1 ? Narrowed(view, 0, static_cast<int64_t>(index), 1) : view;
  };
  const auto own_if_any = [&](const std::optional<TensorView>& view) {
    return view ? std::optional(own(*view)) : view;
  };
  const auto own_lengths = [&](const Dims& lengths) { return listed ? Dims{lengths[index]} : lengths; };
  const auto address = [](const std::optional<TensorView>& view) { return view ? &*view : nullptr; };
  const TensorView query = own(heads.query);
  const TensorView output = own(heads.output);
  const std::optional<TensorView> lse = own_if_any(heads.lse);
  const std::optional<TensorView> mask = own_if_any(scores.mask);
  const std::optional<TensorView> bias = own_if_any(scores.bias);
  const Dims query_lengths = own_lengths(heads.query_lengths);
  const Dims key_lengths = own_lengths(heads.key_lengths);

  AttentionRequest request{.query = query,
                           .key = heads.keys[index],
                           .value = heads.values[index],
                           .output = output,
                           .layout = heads.layout,
                           .key_layout = heads.key_layout,
                           .lse = address(lse),
                           .query_lengths = &query_lengths,
                           .key_lengths = &key_lengths,
                           .page_table = address(call.block_table),
                           .band = scores.band,
                           .bias = address(bias),
                           .scale = static_cast<float>(call.scale)};
  if (mask) request.token_mask = &*mask;
  AddAttention(request, ReadAttention(request), builder);
}

}  // namespace

void PlanFusedInference(const FusedInference& call, PlanBuilder& builder) {
  if (call.inner_precise < 0 || call.inner_precise > 3)
    Refuse("innerPrecise is {}, expected 0 to 3", call.inner_precise);
  if (call.key_prefix.has_value() != call.value_prefix.has_value()) {
    Refuse("only one of keySharedPrefix and valueSharedPrefix is given: give both or neither");
  }
  CheckFusedTypes(call, builder.policy());
  FusedHeads heads(call, builder.policy());
  CheckWritable(call.output, "attentionOut");
  if (call.lse) CheckWritable(*call.lse, "softmaxLse");
  if (call.key_prefix) heads.PrependPrefix(call, builder);
  const FusedScores scores = ReadFusedScores(call, heads, builder.policy());
  for (size_t index = 0; index < heads.keys.size(); ++index) AddFusedRequest(call, heads, scores, index, builder);
}

}  // namespace foothill
