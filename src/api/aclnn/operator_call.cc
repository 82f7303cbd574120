#include "api/aclnn/operator_call.h"

#include "core/error.h"
#include "runtime/handle_table.h"

namespace foothill {

TensorView OperatorCall::DeclareHandle(const aclTensor* tensor, std::string_view name, Usage usage) {
  const TensorObject& object = *tensors.emplace_back(HandleTable<TensorObject>::Get().Find(tensor, name));
  return Declare(name, ViewOf(object, name), usage, object.offset);
}

std::optional<TensorView> OperatorCall::Tensor(const aclTensor* tensor, std::string_view name, Usage usage) {
  parameters.push_back({name, usage, false, tensors.size(), tensor != nullptr ? 1U : 0U});
  if (tensor == nullptr) return std::nullopt;
  return DeclareHandle(tensor, name, usage);
}

std::optional<std::vector<TensorView>> OperatorCall::TensorList(const aclTensorList* list, std::string_view name,
                                                                Usage usage) {
  parameters.push_back({name, usage, true, tensors.size(), 0});
  if (list == nullptr) return std::nullopt;
  const auto members = HandleTable<TensorListObject>::Get().Find(list, name);
  std::vector<TensorView> views;
  for (const aclTensor* member : members->values) {
    if (member == nullptr) Fail(Fault::kNullArgument, "{}[{}] is null", name, views.size());
    views.push_back(DeclareHandle(member, name, usage));
  }
  parameters.back().count = views.size();
  return views;
}

std::optional<ScalarValue> OperatorCall::Scalar(const aclScalar* scalar, std::string_view name) {
  if (scalar == nullptr) return std::nullopt;
  const ScalarValue value = ValueOf(*HandleTable<ScalarObject>::Get().Find(scalar, name), name);
  plan().scalars.push_back({name, value});
  return value;
}

}  // namespace foothill
