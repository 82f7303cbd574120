#include <algorithm>
#include <utility>

#include "api/aclnn/operator_call.h"
#include "core/arithmetic.h"
#include "core/error.h"
#include "runtime/handle_table.h"

namespace foothill {

WeightArgument OperatorCall::Weight(const aclTensor* tensor, std::string_view name) {
  parameters.push_back({name, Usage::kRead, false, tensors.size(), 1});
  TensorObject object = *tensors.emplace_back(HandleTable<TensorObject>::Get().Find(tensor, name));
  if (object.format == ACL_FORMAT_FRACTAL_NZ) {
    if (object.storage_shape.size() >= std::max<size_t>(object.view.shape.size() + 2, 4)) {
      Refuse("{} is FRACTAL_NZ with a storage shape of {}, expected ND data: Foothill does not read that layout", name,
             ToString(object.storage_shape));
    }
    object.format = ACL_FORMAT_ND;
  }
  if (object.view.type != DType::kInt4) return {Declare(name, ViewOf(object, name), Usage::kRead, object.offset)};

  // The operand is the bytes that hold it.
  std::byte* const storage = std::exchange(object.view.data, nullptr);
  WeightArgument weight{ViewOf(object, name), object.offset % 2};
  int64_t nibbles = weight.first_nibble + 1;
  for (int64_t axis = 0; axis < weight.view.rank(); ++axis)
    nibbles += (weight.view.shape[axis] - 1) * weight.view.strides[axis];
  const int64_t offset = object.offset / 2;
  const TensorView bytes =
      TensorView::Bytes(storage != nullptr ? storage + offset : nullptr, weight.view.empty() ? 0 : CeilDiv(nibbles, 2));
  weight.view.data = Declare(name, bytes, Usage::kRead, offset).data;
  return weight;
}

}  // namespace foothill
