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

// The right side of a matrix product. If it is INT4, its dims and strides count nibbles.
struct WeightArgument {
  TensorView view;
  int64_t first_nibble = 0;  // 1 if it starts in the high half of a byte
};

class OperatorCall : public PlanBuilder {
 public:
  using PlanBuilder::PlanBuilder;

  // Null gives none.
  std::optional<TensorView> Tensor(const aclTensor* tensor, std::string_view name, Usage usage = Usage::kRead);
  std::optional<std::vector<TensorView>> TensorList(const aclTensorList* list, std::string_view name,
                                                    Usage usage = Usage::kRead);

  // Refuses null. aclnnTransMatmulWeight moves nothing, so a weight that is only tagged FRACTAL_NZ is read as ND.
  WeightArgument Weight(const aclTensor* tensor, std::string_view name);

  // The value is copied, and aclSetTensorAddr does not count it.
  std::optional<ScalarValue> Scalar(const aclScalar* scalar, std::string_view name);

  std::vector<TensorParameter> parameters;
  std::vector<std::shared_ptr<const TensorObject>> tensors;  // by slot

 private:
  TensorView DeclareHandle(const aclTensor* tensor, std::string_view name, Usage usage);
};

}  // namespace foothill
