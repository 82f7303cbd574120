#include "atb/utils.h"

#include <bit>

#include "api/atb/atb_door.h"
#include "api/formats.h"
#include "core/dtype.h"
#include "core/log.h"
#include "foothill/foothill.h"

namespace atb {

std::string Utils::GetAtbVersion() { return foothillGetVersion(); }

uint64_t Utils::GetTensorNumel(const TensorDesc& tensorDesc) {
  const Dims& shape = tensorDesc.shape;
  if (shape.dimNum == 0 || shape.dimNum > MAX_DIM) return 0;
  uint64_t count = 1;
  for (const int64_t dim : std::span(shape.dims).first(shape.dimNum)) {
    if (dim <= 0 || __builtin_mul_overflow(count, dim, &count)) return 0;
  }
  return count;
}

uint64_t Utils::GetTensorSize(const TensorDesc& tensorDesc) {
  const int64_t element = foothill::SizeOf(static_cast<foothill::DType>(foothill::NumberOf(tensorDesc.dtype)));
  uint64_t bytes = 0;
  return __builtin_mul_overflow(GetTensorNumel(tensorDesc), element, &bytes) ? 0 : bytes;
}

uint64_t Utils::GetTensorNumel(const Tensor& tensor) { return GetTensorNumel(tensor.desc); }

uint64_t Utils::GetTensorSize(const Tensor& tensor) { return GetTensorSize(tensor.desc); }

void Utils::QuantParamConvert(const float* src, uint64_t* dest, uint64_t itemCount) {
  foothill::AtbDoor(__func__, [&] {
    if (itemCount > 0 && (src == nullptr || dest == nullptr)) foothill::Refuse("src or dest is null");
    for (uint64_t index = 0; index < itemCount; ++index) dest[index] = std::bit_cast<uint32_t>(src[index]);
  });
}

Status Utils::SetLogLevel(LogLevel level) {
  return foothill::AtbDoor(__func__, [&] {
    if (level < LogLevel::DEBUG || level > LogLevel::NONE) {
      foothill::Refuse("level is {}, expected a LogLevel", static_cast<int>(level));
    }
    foothill::SetLogLevel(static_cast<foothill::LogLevel>(level));
  });
}

Status Utils::ResetLogLevel() {
  return foothill::AtbDoor(__func__, [] { foothill::SetLogLevel(foothill::LogLevelSetting()); });
}

}  // namespace atb
