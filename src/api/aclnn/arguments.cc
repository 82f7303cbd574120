#include "api/aclnn/arguments.h"

#include <algorithm>
#include <cstring>

#include "aclnn/opdev/float_bits.h"
#include "api/formats.h"
#include "core/error.h"
#include "runtime/handle_table.h"

namespace foothill {
namespace {

template <class T>
T StoredIn(const ScalarObject& scalar) {
  T value;
  std::memcpy(&value, scalar.value.data(), sizeof value);
  return value;
}

}  // namespace

TensorView ViewOf(const TensorObject& tensor, std::string_view name) {
  if (!IsPlainFormat(tensor.format)) {
    Refuse("{} has format {}, expected ACL_FORMAT_ND", name, tensor.format);
  }
  TensorView view = tensor.view;
  CheckAddressable(view, name);
  if (std::ranges::any_of(view.strides, [](int64_t stride) { return stride < 0; })) {
    Refuse("{} has strides {}: strides must not be negative", name, ToString(view.strides));
  }
  if (tensor.offset < 0 || tensor.offset > kLargestTensor) {
    Refuse("{} has offset {}, expected 0 to 2^48", name, tensor.offset);
  }
  // The stride of an axis with at most one element is never used, and may be anything.
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] <= 1) view.strides[axis] = 0;
  }
  if (view.data != nullptr) view.data += tensor.offset * SizeOf(view.type);
  return view;
}

ScalarValue ValueOf(const ScalarObject& scalar, std::string_view name) {
  const DType type = scalar.type;
  const auto whole = [&](auto value) {
    return ScalarValue{type, static_cast<double>(value), static_cast<int64_t>(value)};
  };
  switch (type) {
    case DType::kFloat64: return {type, StoredIn<double>(scalar)};
    case DType::kFloat32: return {type, StoredIn<float>(scalar)};
    case DType::kFloat16: return {type, op::detail::FromHalfBits(StoredIn<uint16_t>(scalar))};
    case DType::kBfloat16: return {type, op::detail::FromBfloatBits(StoredIn<uint16_t>(scalar))};
    case DType::kBool: return whole(StoredIn<uint8_t>(scalar) != 0);
    case DType::kInt8: return whole(StoredIn<int8_t>(scalar));
    case DType::kUint8: return whole(StoredIn<uint8_t>(scalar));
    case DType::kInt16: return whole(StoredIn<int16_t>(scalar));
    case DType::kUint16: return whole(StoredIn<uint16_t>(scalar));
    case DType::kInt32: return whole(StoredIn<int32_t>(scalar));
    case DType::kUint32: return whole(StoredIn<uint32_t>(scalar));
    case DType::kInt64: return whole(StoredIn<int64_t>(scalar));
    case DType::kUint64: return whole(StoredIn<uint64_t>(scalar));
    default:
      Refuse("{} is {}, expected a scalar that is BOOL, an integer, or a float of 16 to 64 bits", name, NameOf(type));
  }
}

std::optional<Dims> OptionalIntArray(const aclIntArray* array, std::string_view name) {
  if (array == nullptr) return std::nullopt;
  return HandleTable<IntArrayObject>::Get().Find(array, name)->values;
}

std::optional<std::string_view> OptionalText(const char* text) {
  if (text == nullptr) return std::nullopt;
  return text;
}

}  // namespace foothill
