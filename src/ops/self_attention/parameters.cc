#include <initializer_list>

#include "core/error.h"
#include "core/problems/attention.h"
#include "ops/self_attention/feature_set.h"
#include "ops/self_attention/self_attention.h"

namespace foothill {
namespace {

void CheckEnumerator(std::string_view name, int value, int last) {
  if (value < 0 || value > last) Refuse("{} is {}, expected 0 to {}", name, value, last);
}

void CheckParamFields(const SelfAttentionParam& param) {
  using Param = SelfAttentionParam;
  if (param.calcType != Param::PA_ENCODER) {
    Refuse("calcType {} is not implemented: only PA_ENCODER (3) is", static_cast<int>(param.calcType));
  }
  if (param.headNum <= 0) Refuse("headNum is {}, expected at least 1", param.headNum);
  if (param.kvHeadNum < 0 || (param.kvHeadNum > 0 && param.headNum % param.kvHeadNum != 0)) {
    Refuse("kvHeadNum is {}, expected 0 or a divisor of headNum = {}", param.kvHeadNum, param.headNum);
  }
  if (param.kvcacheCfg != Param::K_CACHE_V_CACHE) {
    Refuse("kvcacheCfg is {}, expected K_CACHE_V_CACHE", static_cast<int>(param.kvcacheCfg));
  }
  if (param.quantType == Param::TYPE_DEQUANT_FUSION) Refuse("quantType is TYPE_DEQUANT_FUSION, which PA_ENCODER lacks");
  CheckEnumerator("quantType", param.quantType, Param::TYPE_QUANT_QKV_ONLINE);
  CheckEnumerator("scaleType", param.scaleType, Param::SCALE_TYPE_LOGN);
  CheckEnumerator("kernelType", param.kernelType, Param::KERNELTYPE_EXP_M8V2);
  CheckEnumerator("inputLayout", param.inputLayout, atb::infer::TYPE_BNSD);
  CheckEnumerator("maskType", param.maskType, Param::MASK_TYPE_SLIDING_WINDOW_COMPRESS);
  CheckEnumerator("clampType", param.clampType, Param::CLAMP_TYPE_MIN_MAX);
  CheckEnumerator("cacheType", param.cacheType, Param::CACHE_TYPE_SWA);
  if (param.mlaVHeadSize > kLargestHeadSize) {
    Refuse("mlaVHeadSize is {}, expected at most {}", param.mlaVHeadSize, kLargestHeadSize);
  }
}

struct ParamChoice {
  bool chosen;
  std::string_view name;
};

void CheckApart(ParamChoice choice, std::initializer_list<ParamChoice> others) {
  for (const ParamChoice& other : others) {
    if (choice.chosen && other.chosen) Refuse("{} cannot be combined with {}", choice.name, other.name);
  }
}

void CheckParamCombination(const SelfAttentionParam& param, const SelfAttentionFeatures& has) {
  using Param = SelfAttentionParam;
  if (param.isTriuMask == 1 && !has.masked) Refuse("isTriuMask is 1, which needs a maskType");
  if (has.int8 && param.outDataType != ACL_FLOAT16 && param.outDataType != ACL_BF16) {
    Refuse("outDataType is {}, expected FLOAT16 or BF16 for int8 inputs",
           NameOf(static_cast<DType>(param.outDataType)));
  }
  if ((param.windowSize > 0) != has.window) {
    Refuse("windowSize is {} and maskType is {}: a positive windowSize and a sliding window maskType go together",
           param.windowSize, static_cast<int>(param.maskType));
  }
  if (param.cacheType == Param::CACHE_TYPE_SWA && !has.window)
    Refuse("cacheType is CACHE_TYPE_SWA, which needs a window");

  const std::string mask = fmt::format("maskType {}", static_cast<int>(param.maskType));
  const bool plain_mask = param.maskType <= Param::MASK_TYPE_NORM;
  const ParamChoice int8{has.int8, "an int8 quantType"};
  const ParamChoice log_n{has.log_n, "SCALE_TYPE_LOGN"};
  const ParamChoice mla{has.mla, "mlaVHeadSize"};
  const ParamChoice bnsd{has.bnsd, "TYPE_BNSD"};
  const ParamChoice high_precision{has.high_precision, "KERNELTYPE_HIGH_PRECISION"};
  const ParamChoice clamp{param.clampType != Param::CLAMP_TYPE_UNDEFINED, "clampType"};
  const ParamChoice run_status{param.batchRunStatusEnable, "batchRunStatusEnable"};
  CheckApart(int8, {log_n});
  CheckApart(bnsd, {log_n, int8, mla, high_precision, {has.masked && !has.approximate, mask}});
  CheckApart(mla, {log_n, clamp, {!plain_mask && !has.window, mask}});
  CheckApart({has.window, "windowSize"}, {high_precision, clamp, int8, log_n, bnsd, run_status});
  CheckApart({has.approximate, "KERNELTYPE_EXP_M8V2"},
             {int8, mla, clamp, run_status, {!plain_mask && param.maskType != Param::MASK_TYPE_NORM_COMPRESS, mask}});
}

}  // namespace

void CheckSelfAttentionParam(const SelfAttentionParam& param, const Policy& policy) {
  const SelfAttentionFeatures has(param);
  CheckParamFields(param);
  CheckParamCombination(param, has);
  if (param.qScale != 1) policy.Unportable("qScale is set, but has no effect under PA_ENCODER: fold it into qkScale");
  if (param.clampType != SelfAttentionParam::CLAMP_TYPE_UNDEFINED) {
    policy.Unportable("clampType is set, but has no effect under PA_ENCODER");
  }
  if (param.batchRunStatusEnable) policy.Unportable("batchRunStatusEnable is set, but has no effect under PA_ENCODER");
  if (has.slopes && param.isTriuMask == 0) policy.Unportable("isTriuMask is 0, but compressed ALiBi on Ascend needs 1");
  if (has.bnsd) policy.Unportable("the BNSD layout is not in Ascend's table of PA_ENCODER inputs");
}

}  // namespace foothill
