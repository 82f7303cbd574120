// Arguments that must not be null. A door still reads its tensors in the order of its parameters.
#pragma once

#include "api/aclnn/executor.h"
#include "core/error.h"

namespace foothill {

inline TensorView RequiredTensor(OperatorCall& call, const aclTensor* tensor, std::string_view name,
                                 Usage usage = Usage::kRead) {
  if (tensor == nullptr) Fail(Fault::kNullArgument, "{} is null", name);
  return *call.Tensor(tensor, name, usage);
}

// A selfRef that is written and never read. It counts as an input and as an output, but need not hold anything yet.
inline TensorView OverwrittenTensor(OperatorCall& call, const aclTensor* tensor, std::string_view name) {
  TensorView view = RequiredTensor(call, tensor, name, Usage::kUpdate);
  call.plan().operands.back().usage = Usage::kWrite;
  return view;
}

inline ScalarValue RequiredScalar(OperatorCall& call, const aclScalar* scalar, std::string_view name) {
  return Required(call.Scalar(scalar, name), name);
}

inline Dims RequiredArray(const aclIntArray* array, std::string_view name) {
  return Required(OptionalIntArray(array, name), name);
}

}  // namespace foothill

// Defines an operator's second function, which is the same for all.
#define FOOTHILL_LAUNCH_DOOR(name)                                                                                    \
  extern "C" aclnnStatus name(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream) { \
    return foothill::LaunchOperator(#name, workspace, workspaceSize, executor, stream);                               \
  }
