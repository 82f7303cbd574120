#include "ops/self_attention/mask.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "ops/atb_refusal.h"
#include "ops/attention/masks.h"
#include "ops/self_attention/heads.h"

namespace foothill {

using MaskParam = SelfAttentionParam;

SelfAttentionMask::SelfAttentionMask(const SelfAttentionParam& param, const SelfAttentionInputs& inputs,
                                     DType output_type, const Policy& policy)
    : param_(param), has_(param), policy_(policy), output_type_(output_type), nz_(inputs.mask_is_nz) {
  const bool compressed = has_.slopes || param.maskType == MaskParam::MASK_TYPE_NORM_COMPRESS ||
                          param.maskType == MaskParam::MASK_TYPE_SLIDING_WINDOW_COMPRESS;
  if (!has_.masked || (compressed && !inputs.mask)) return;
  const TensorView& mask = Required(inputs.mask, "mask");
  CheckType(mask);
  ReadShape(mask);
  if (!compressed) return;
  CheckTable();
  // Only ALiBi's strips hold anything that the closed form does not.
  tokens_.folded = has_.slopes && !IsTable(256);
  if (!tokens_.folded) tokens_ = {};
}

void SelfAttentionMask::CheckType(const TensorView& mask) {
  using Meaning = TokenMask::Meaning;
  tokens_.type = mask.type;
  const bool alibi = has_.slopes || param_.maskType == MaskParam::MASK_TYPE_ALIBI;
  if (IsFlagType(mask.type) && !alibi && !nz_) {
    policy_.Unportable("mask has one byte per key, which only Ascend 950 takes, and not with a window");
    return;
  }
  CheckAs(atb::ERROR_INVALID_TENSOR_INI_MATCH, [&] { foothill::CheckType(mask, "mask", output_type_); });
  if (nz_ && (mask.type != DType::kFloat16 || has_.int8 || has_.mla ||
              param_.maskType == MaskParam::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN)) {
    policy_.Unportable("the chips that take an NZ mask have no BF16, int8, MLA or left-aligned ALiBi");
  }
  const bool flags = output_type_ == DType::kBfloat16 || has_.high_precision;
  tokens_.meaning = alibi ? Meaning::kBias : flags ? Meaning::kFlag : Meaning::kBiasOrHidden;
}

void SelfAttentionMask::ReadShape(const TensorView& mask) {
  const Dims& dims = mask.shape;
  const Dims& strides = mask.strides;
  const int64_t rank = mask.rank();
  shape_ = ToString(dims);
  if (nz_) {
    if (rank != 4 || dims[3] != TokenMask::kGroup || dims[2] % TokenMask::kGroup != 0) {
      RefuseAs(rank == 4 ? atb::ERROR_INVALID_TENSOR_DIM : atb::ERROR_INVALID_TENSOR_SIZE,
               "mask is {}, expected [planes, columns / 16, rows rounded up to 16, 16] for FRACTAL_NZ", shape_);
    }
    if (dims[0] != 1) std::tie(planes_, plane_strides_) = std::pair(Dims{dims[0]}, Dims{strides[0]});
    std::tie(rows_, columns_) = std::pair(dims[2], dims[1] * TokenMask::kGroup);
    tokens_.values = {mask.data, 0, 0, strides[2], strides[3]};
    tokens_.group_stride = strides[1];
  } else {
    const bool square = has_.window || param_.maskType == MaskParam::MASK_TYPE_NORM_COMPRESS;
    const int64_t highest = square ? 2 : has_.slopes ? 3 : 4;
    if (rank < 2 || rank > highest) {
      RefuseAs(has_.window ? atb::ERROR_INVALID_TENSOR_DIM : atb::ERROR_INVALID_TENSOR_SIZE,
               "mask is {}, expected {} dims for maskType {}", shape_, square ? "2" : fmt::format("2 to {}", highest),
               static_cast<int>(param_.maskType));
    }
    planes_.assign(dims.begin(), dims.end() - 2);
    plane_strides_.assign(strides.begin(), strides.end() - 2);
    std::tie(rows_, columns_) = std::pair(dims[rank - 2], dims[rank - 1]);
    tokens_.values = {mask.data, 0, 0, strides[rank - 2], strides[rank - 1]};
    tokens_.group_stride = TokenMask::kGroup * strides[rank - 1];
  }
  if (has_.window && !planes_.empty()) {
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "mask is {}, expected one plane for a sliding window", shape_);
  }
}

void SelfAttentionMask::CheckTable() const {
  const auto expect = [&](bool valid, std::string_view shapes) {
    if (valid) return;
    RefuseAs(atb::ERROR_INVALID_TENSOR_DIM, "mask is {}, expected {}{} for maskType {}", shape_,
             nz_ ? "the NZ form of " : "", shapes, static_cast<int>(param_.maskType));
  };
  switch (param_.maskType) {
    case MaskParam::MASK_TYPE_NORM_COMPRESS: expect(IsCausalTable(), "[128,128] or [2048,2048]"); break;
    case MaskParam::MASK_TYPE_SLIDING_WINDOW_COMPRESS: expect(IsTable(512), "[512,512]"); break;
    case MaskParam::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN: expect(IsTable(256), "[256,256]"); break;
    default:
      expect(IsTable(256) || ((nz_ || !planes_.empty()) && columns_ == TokenMask::kFold),
             "[256,256] or [headNum,maxSeqLen,128]");
  }
}

void SelfAttentionMask::SetPlaneStrides(int64_t batch, HeadsView& values) const {
  const int64_t heads = param_.headNum;
  if (tokens_.meaning != TokenMask::Meaning::kBias) {
    if (planes_.size() == 2) Refuse("mask is {}, expected 2 or 3 dims for MASK_TYPE_NORM", shape_);
    if (planes_.empty()) return;
    if (planes_[0] != batch) RefuseAs(atb::ERROR_RT_FAIL, "mask is {}, expected a batch of {}", shape_, batch);
    values.sequence_stride = plane_strides_[0];
  } else if (planes_ == Dims{heads}) {
    values.head_stride = plane_strides_[0];
  } else if (planes_ == Dims{batch, heads}) {
    std::tie(values.sequence_stride, values.head_stride) = std::tie(plane_strides_[0], plane_strides_[1]);
  } else if (nz_ && !tokens_.folded && planes_ == Dims{batch * heads}) {
    std::tie(values.sequence_stride, values.head_stride) = std::pair(heads * plane_strides_[0], plane_strides_[0]);
  } else if (!nz_ && planes_.empty()) {
    if (columns_ != 256) Refuse("mask is {}, expected 3 or 4 dims for MASK_TYPE_ALIBI", shape_);
    policy_.Unportable("an ALiBi mask of 2 dims is not in Ascend's table of PA_ENCODER inputs");
  } else if (!planes_.empty() || heads != 1) {
    RefuseAs(atb::ERROR_RT_FAIL, "mask is {}, expected planes for {} heads{}", shape_, heads,
             tokens_.folded ? "" : fmt::format(", or for {} sequences of them", batch));
  }
}

void SelfAttentionMask::WarnOfUnequalLengths(const AttentionRequest& request, Lengths longest) const {
  if (longest.keys < longest.queries) policy_.Caution("with a mask, Ascend may refuse more queries than keys");
  const auto has_enough = [](int64_t queries, int64_t keys) { return queries == 0 || queries >= keys; };
  if (std::ranges::equal(*request.query_lengths, *request.key_lengths, has_enough)) return;
  if (request.band.after == 0) {
    policy_.Caution(
        "a causal mask meets fewer queries than keys: it starts at the top left, so the first query sees only key 0. "
        "To align the last query with the last key, put that in a MASK_TYPE_NORM mask, with isTriuMask 0");
  } else if (param_.maskType == MaskParam::MASK_TYPE_NORM && longest.queries == 1 && rows_ == columns_ &&
             rows_ > (nz_ ? TokenMask::kGroup : 1)) {
    policy_.Caution(
        "single queries read the first row of a square mask, so under a causal one they see only key 0: give a mask of "
        "[batch, 1, keys]");
  }
}

void SelfAttentionMask::AddTo(AttentionRequest& request) const {
  if (param_.isTriuMask > 1) Refuse("isTriuMask is {}, expected 0 or 1", param_.isTriuMask);
  if (!has_.masked) return;
  const Lengths longest = {LongestOf(*request.query_lengths), LongestOf(*request.key_lengths)};
  if (longest.queries == 0 || longest.keys == 0) {
    CheckAs(atb::ERROR_RT_FAIL, [&] { policy_.Unportable("with a mask, Ascend needs some queries and some keys"); });
  }
  if (param_.maskType == MaskParam::MASK_TYPE_SLIDING_WINDOW_NORM && longest.queries == 1) {
    CheckAs(atb::ERROR_RT_FAIL,
            [&] { policy_.Extension("seqlen has only single queries, expected more for a full sliding window mask"); });
  }

  if (param_.isTriuMask == 1 || param_.maskType >= MaskParam::MASK_TYPE_NORM_COMPRESS) request.band.after = 0;
  WarnOfUnequalLengths(request, longest);
  if (has_.window) request.band.before = int64_t{param_.windowSize} - 1;
  if (has_.slopes && !tokens_.folded) {
    using Distance = PositionBias::Distance;
    constexpr std::array kDistances = {Distance::kLinear, Distance::kSqrt, Distance::kNegated};
    request.modifiers.position_bias.distance = kDistances.at(param_.maskType - MaskParam::MASK_TYPE_ALIBI_COMPRESS);
  }
  if (!tokens_.present()) return;

  const bool covers = rows_ >= longest.queries && (tokens_.folded || columns_ >= longest.keys);
  // A causal table stands for a causal mask of any size.
  if (!covers && param_.maskType == MaskParam::MASK_TYPE_NORM && param_.isTriuMask == 1 && IsCausalTable()) return;
  SetPlaneStrides(std::ssize(*request.query_lengths), request.token_mask.emplace<TokenMask>(tokens_).values);
  if (!covers) {
    RefuseAs(atb::ERROR_RT_FAIL, "mask is {}, which does not cover the longest sequences: {} queries and {} keys",
             shape_, longest.queries, longest.keys);
  }
}

}  // namespace foothill
