#ifndef FOOTHILL_ATB_UTILS_H
#define FOOTHILL_ATB_UTILS_H

#include "atb/types.h"

namespace atb {

class FOOTHILL_ATB_API Utils {
 public:
  // Foothill's version.
  static std::string GetAtbVersion();

  // 0 for rank 0, a dim that is not positive, or an overflow. The size is in bytes, and 0 for an unknown type too.
  static uint64_t GetTensorSize(const Tensor& tensor);
  static uint64_t GetTensorSize(const TensorDesc& tensorDesc);
  static uint64_t GetTensorNumel(const Tensor& tensor);
  static uint64_t GetTensorNumel(const TensorDesc& tensorDesc);

  // Puts each float's bits in the low half of a word.
  static void QuantParamConvert(const float* src, uint64_t* dest, uint64_t itemCount);

  // For all of Foothill. Reset goes back to ASCEND_GLOBAL_LOG_LEVEL.
  static Status SetLogLevel(LogLevel level);
  static Status ResetLogLevel();
};

}  // namespace atb

#endif
