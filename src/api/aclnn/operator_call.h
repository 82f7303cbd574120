// Phase 1 of an aclnn operator: its handles become operands. A door reads them in the order of its parameters, which is
// how aclSetTensorAddr and its kin count.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "api/aclnn/arguments.h"
#include "ops/plan_builder.h"

namespace foothill {

// A parameter that is a tensor or a list of them.
struct TensorParameter {
  std::string_view name;
  Usage usage;
  bool is_list = false;
  size_t first_slot = 0;
  size_t count = 0;  // 0 for a null one
};

class OperatorCall : public PlanBuilder {
 public:
  using PlanBuilder::PlanBuilder;

  // Null gives none.
  std::optional<TensorView> Tensor(const aclTensor* tensor, std::string_view name, Usage usage = Usage::kRead);
  std::optional<std::vector<TensorView>> TensorList(const aclTensorList* list, std::string_view name,
                                                    Usage usage = Usage::kRead);

  // The value is copied, and aclSetTensorAddr does not count it.
  std::optional<ScalarValue> Scalar(const aclScalar* scalar, std::string_view name);

  std::vector<TensorParameter> parameters;
  std::vector<std::shared_ptr<const TensorObject>> tensors;  // by slot

 private:
  TensorView DeclareHandle(const aclTensor* tensor, std::string_view name, Usage usage);
};

}  // namespace foothill
