// Operands that carry their parameter's name, for the operators on rows. A braced list of these calls declares them in
// its own order, which must be that of the parameters.
#pragma once

#include <optional>

#include "api/aclnn/required.h"
#include "ops/rows/row_checks.h"

namespace foothill {

inline std::optional<NamedView> NamedIfGiven(OperatorCall& call, const aclTensor* tensor, std::string_view name,
                                             Usage usage = Usage::kRead) {
  auto view = call.Tensor(tensor, name, usage);
  if (!view) return std::nullopt;
  return NamedView{*std::move(view), name};
}

inline NamedView NamedInput(OperatorCall& call, const aclTensor* tensor, std::string_view name) {
  return {RequiredTensor(call, tensor, name), name};
}

inline NamedView NamedOutput(OperatorCall& call, const aclTensor* tensor, std::string_view name) {
  return {RequiredTensor(call, tensor, name, Usage::kWrite), name};
}

}  // namespace foothill
