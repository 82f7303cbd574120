#include "api/aclnn/arguments.h"

#include <algorithm>

#include "api/formats.h"
#include "core/error.h"
#include "runtime/handle_table.h"

namespace foothill {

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

std::optional<Dims> OptionalIntArray(const aclIntArray* array, std::string_view name) {
  if (array == nullptr) return std::nullopt;
  return HandleTable<IntArrayObject>::Get().Find(array, name)->values;
}

std::optional<std::string_view> OptionalText(const char* text) {
  if (text == nullptr) return std::nullopt;
  return text;
}

}  // namespace foothill
