// The two doors of each row in core/elementwise_table.h.
#include "ops/elementwise/elementwise.h"

#include <initializer_list>
#include <vector>

#include "aclnnop_headers.h"
#include "api/aclnn/executor.h"

using namespace foothill;

namespace {

TensorOrScalar ElementwiseArgument(OperatorCall& call, const ElementwiseParameter& parameter, const void* handle) {
  const auto& [role, name] = parameter;
  if (IsScalar(role)) return Required(call.Scalar(static_cast<const aclScalar*>(handle), name), name);
  const Usage usage = !IsWritten(role) ? Usage::kRead : IsRead(role) ? Usage::kUpdate : Usage::kWrite;
  return Required(call.Tensor(static_cast<const aclTensor*>(handle), name, usage), name);
}

aclnnStatus PlanElementwiseCall(ElementwiseOperator op, std::initializer_list<const void*> handles,
                                uint64_t* workspace_size, aclOpExecutor** executor) {
  const ElementwiseRow& row = RowOf(op);
  return PlanOperator(row.name, workspace_size, executor, [&](OperatorCall& call) {
    std::vector<TensorOrScalar> arguments;
    arguments.reserve(handles.size());
    for (const void* handle : handles) {
      arguments.push_back(ElementwiseArgument(call, row.parameters[arguments.size()], handle));
    }
    PlanElementwise(op, arguments, call);
  });
}

// The C type of each role.
using InputHandle = const aclTensor*;
using OutputHandle = aclTensor*;
using InPlaceHandle = aclTensor*;
using ConstInPlaceHandle = const aclTensor*;
using ScalarHandle = const aclScalar*;
using CoefficientHandle = const aclScalar*;

}  // namespace

// With extern "C", a row that disagrees with its public header does not compile.
#define FOOTHILL_DECLARE_HANDLE(role, name) role##Handle name,
#define FOOTHILL_PASS_HANDLE(role, name) name,
#define FOOTHILL_DOORS(name, functor, types, promotion, ...)                                                           \
  extern "C" aclnnStatus aclnn##name##GetWorkspaceSize(                                                                \
      FOOTHILL_PARAMETERS(FOOTHILL_DECLARE_HANDLE, __VA_ARGS__) uint64_t* workspaceSize, aclOpExecutor** executor) {   \
    return PlanElementwiseCall(ElementwiseOperator::k##name, {FOOTHILL_PARAMETERS(FOOTHILL_PASS_HANDLE, __VA_ARGS__)}, \
                               workspaceSize, executor);                                                               \
  }                                                                                                                    \
  extern "C" aclnnStatus aclnn##name(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,                 \
                                     aclrtStream stream) {                                                             \
    return LaunchOperator(__func__, workspace, workspaceSize, executor, stream);                                       \
  }

FOOTHILL_ELEMENTWISE_OPERATORS(FOOTHILL_DOORS)
