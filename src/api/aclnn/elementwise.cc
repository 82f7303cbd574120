// The two doors of each row in core/elementwise_table.h, and of two operators that are made of rows.
#include "ops/elementwise/elementwise.h"

#include <array>
#include <initializer_list>
#include <variant>

#include "aclnnop_headers.h"
#include "api/aclnn/required.h"

using namespace foothill;

namespace {

using HandleOrMode = std::variant<const void*, int64_t>;

ElementwiseInput ElementwiseArgument(OperatorCall& call, const ElementwiseRow& row, size_t index, HandleOrMode given) {
  const auto& [role, name] = row.parameters[index];
  if (IsMode(role)) return ScalarValue{.type = DType::kInt64, .integer = std::get<int64_t>(given)};
  const void* handle = std::get<const void*>(given);
  if (handle == nullptr && row.MayOmit(role)) return ScalarValue();
  if (IsScalar(role)) return RequiredScalar(call, static_cast<const aclScalar*>(handle), name);
  const Usage usage = !IsWritten(role) ? Usage::kRead : IsRead(role) ? Usage::kUpdate : Usage::kWrite;
  return RequiredTensor(call, static_cast<const aclTensor*>(handle), name, usage);
}

aclnnStatus PlanElementwiseCall(ElementwiseOperator op, std::initializer_list<HandleOrMode> given,
                                uint64_t* workspace_size, aclOpExecutor** executor) {
  const ElementwiseRow& row = RowOf(op);
  return PlanOperator(row.name, workspace_size, executor, [&](OperatorCall& call) {
    std::array<ElementwiseInput, kMostElementwiseParameters> arguments;
    for (size_t index = 0; index < given.size(); ++index) {
      arguments[index] = ElementwiseArgument(call, row, index, given.begin()[index]);
    }
    PlanElementwise(row, {arguments.data(), given.size()}, call);
  });
}

// The C type of each role.
using InputHandle = const aclTensor*;
using MaskHandle = const aclTensor*;
using InPlaceHandle = aclTensor*;
using ConstInPlaceHandle = const aclTensor*;
using OutputHandle = aclTensor*;
using ConstOutputHandle = const aclTensor*;
using ScalarHandle = const aclScalar*;
using LowerBoundHandle = const aclScalar*;
using UpperBoundHandle = const aclScalar*;
using CoefficientHandle = const aclScalar*;
using ValueHandle = const aclScalar*;
using RoundingHandle = int;
using ApproximationHandle = int64_t;

}  // namespace

// With extern "C", a row that disagrees with its public header does not compile.
#define FOOTHILL_DECLARE_HANDLE(role, name) role##Handle name,
#define FOOTHILL_PASS_HANDLE(role, name) name,
#define FOOTHILL_DOORS(name, functor, types, ...)                                                                      \
  extern "C" aclnnStatus aclnn##name##GetWorkspaceSize(                                                                \
      FOOTHILL_PARAMETERS(FOOTHILL_DECLARE_HANDLE, __VA_ARGS__) uint64_t* workspaceSize, aclOpExecutor** executor) {   \
    return PlanElementwiseCall(ElementwiseOperator::k##name, {FOOTHILL_PARAMETERS(FOOTHILL_PASS_HANDLE, __VA_ARGS__)}, \
                               workspaceSize, executor);                                                               \
  }                                                                                                                    \
  FOOTHILL_LAUNCH_DOOR(aclnn##name)

FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_DOORS)

aclnnStatus aclnnGerGetWorkspaceSize(const aclTensor* self, const aclTensor* vec2, aclTensor* out,
                                     uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnGer", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView column = RequiredTensor(call, self, "self");
    const TensorView row = RequiredTensor(call, vec2, "vec2");
    PlanGer(column, row, RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnGer)

aclnnStatus aclnnSumGetWorkspaceSize(const aclTensorList* tensors, aclTensor* out, uint64_t* workspaceSize,
                                     aclOpExecutor** executor) {
  return PlanOperator("aclnnSum", workspaceSize, executor, [&](OperatorCall& call) {
    const auto inputs = call.TensorList(tensors, "tensors");
    PlanSum(Required(inputs, "tensors"), RequiredTensor(call, out, "out", Usage::kWrite), call);
  });
}
FOOTHILL_LAUNCH_DOOR(aclnnSum)
