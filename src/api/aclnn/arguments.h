// The objects behind aclTensor and its kin, and their conversion to what the operators take.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "aclnn/acl_meta.h"
#include "core/scalar_value.h"
#include "core/tensor_view.h"

namespace foothill {

// As the program described it: nothing is checked until an operator takes it.
struct TensorObject {
  static constexpr std::string_view kKind = "aclTensor";
  static constexpr std::string_view kLeakName = "tensor";

  TensorView view;  // `data` is the start of the storage, before the offset
  int64_t offset = 0;
  int format = ACL_FORMAT_ND;
  Dims storage_shape;
};

struct ScalarObject {
  static constexpr std::string_view kKind = "aclScalar";

  DType type;
  std::array<std::byte, 16> value{};  // room for any type
};

template <class Handle, class Element>
struct ArrayObject {
  static constexpr std::string_view kKind = "array or list of this kind";

  std::vector<Element> values;
};

using IntArrayObject = ArrayObject<aclIntArray, int64_t>;
using TensorListObject = ArrayObject<aclTensorList, const aclTensor*>;

// The view that the object describes. Throws if it cannot be addressed.
TensorView ViewOf(const TensorObject& tensor, std::string_view name);

// Throws if it is not a real number.
ScalarValue ValueOf(const ScalarObject& scalar, std::string_view name);

// Null gives none.
std::optional<Dims> OptionalIntArray(const aclIntArray* array, std::string_view name);
std::optional<std::string_view> OptionalText(const char* text);

}  // namespace foothill
