// What a SelfAttentionParam turns on.
#pragma once

#include "atb/infer_op_params.h"

namespace foothill {

struct SelfAttentionFeatures {
  using Param = atb::infer::SelfAttentionParam;

  explicit SelfAttentionFeatures(const Param& param)
      : int8(param.quantType == Param::TYPE_QUANT_QKV_OFFLINE || param.quantType == Param::TYPE_QUANT_QKV_ONLINE),
        log_n(param.scaleType == Param::SCALE_TYPE_LOGN),
        mla(param.mlaVHeadSize > 0),
        bnsd(param.inputLayout == atb::infer::TYPE_BNSD),
        high_precision(param.kernelType == Param::KERNELTYPE_HIGH_PRECISION),
        approximate(param.kernelType == Param::KERNELTYPE_EXP_M8V2),
        masked(param.maskType != Param::MASK_TYPE_UNDEFINED),
        slopes(param.maskType >= Param::MASK_TYPE_ALIBI_COMPRESS &&
               param.maskType <= Param::MASK_TYPE_ALIBI_COMPRESS_LEFT_ALIGN),
        window(param.maskType == Param::MASK_TYPE_SLIDING_WINDOW_NORM ||
               param.maskType == Param::MASK_TYPE_SLIDING_WINDOW_COMPRESS) {}

  bool int8;
  bool log_n;
  bool mla;
  bool bnsd;
  bool high_precision;
  bool approximate;
  bool masked;
  bool slopes;  // compressed ALiBi
  bool window;
};

}  // namespace foothill
