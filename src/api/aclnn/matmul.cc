#include "ops/matmul/matmul.h"

#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "api/aclnn/required.h"
#include "api/formats.h"

using namespace foothill;

namespace {

aclnnStatus PlanProductCall(std::string_view name, ProductKind kind, const aclTensor* self, const aclTensor* other,
                            const aclTensor* out, int cube_math_type, uint64_t* workspace_size,
                            aclOpExecutor** executor) {
  return PlanOperator(name, workspace_size, executor, [&](OperatorCall& call) {
    const TensorView left = RequiredTensor(call, self, "self");
    const WeightArgument right = call.Weight(other, RightNameOf(kind));
    PlanProduct(kind, left, right.view, RequiredTensor(call, out, "out", Usage::kWrite), cube_math_type, call);
  });
}

aclnnStatus MeasureWeight(std::string_view call, const aclIntArray* shape, DType type, uint64_t* elements) {
  return AclnnDoor(call, [&] {
    const Dims dims = Required(OptionalIntArray(shape, "tensorShape"), "tensorShape");
    uint64_t& result = Required(elements, "weightTensorSize");
    result = PaddedWeightElements(dims, "tensorShape", type, Policy::FromSettings(call));
  });
}

}  // namespace

#define FOOTHILL_PRODUCT_DOORS(name, other, Output)                                                                   \
  aclnnStatus aclnn##name##GetWorkspaceSize(const aclTensor* self, const aclTensor* other, Output* out,               \
                                            int8_t cubeMathType, uint64_t* workspaceSize, aclOpExecutor** executor) { \
    return PlanProductCall("aclnn" #name, ProductKind::k##name, self, other, out, cubeMathType, workspaceSize,        \
                           executor);                                                                                 \
  }                                                                                                                   \
  FOOTHILL_LAUNCH_DOOR(aclnn##name)

FOOTHILL_PRODUCT_DOORS(Mm, mat2, aclTensor)
FOOTHILL_PRODUCT_DOORS(BatchMatMul, mat2, aclTensor)
FOOTHILL_PRODUCT_DOORS(Matmul, mat2, const aclTensor)
FOOTHILL_PRODUCT_DOORS(Mv, vec, aclTensor)

aclnnStatus aclnnWeightQuantBatchMatmulV2GetWorkspaceSize(
    const aclTensor* x, const aclTensor* weight, const aclTensor* antiquantScale,
    const aclTensor* antiquantOffsetOptional, const aclTensor* quantScaleOptional, const aclTensor* quantOffsetOptional,
    const aclTensor* biasOptional, int antiquantGroupSize, const aclTensor* y, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return PlanOperator("aclnnWeightQuantBatchMatmulV2", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView left = RequiredTensor(call, x, "x");
    const WeightArgument right = call.Weight(weight, "weight");
    PlanQuantisedProduct({.x = left,
                          .weight = right.view,
                          .first_nibble = right.first_nibble,
                          .antiquant_scale = RequiredTensor(call, antiquantScale, "antiquantScale"),
                          .antiquant_offset = call.Tensor(antiquantOffsetOptional, "antiquantOffsetOptional"),
                          .quant_scale = call.Tensor(quantScaleOptional, "quantScaleOptional"),
                          .quant_offset = call.Tensor(quantOffsetOptional, "quantOffsetOptional"),
                          .bias = call.Tensor(biasOptional, "biasOptional"),
                          .group_size = antiquantGroupSize,
                          .y = RequiredTensor(call, y, "y", Usage::kWrite)},
                         call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnWeightQuantBatchMatmulV2)

// The plan has no kernel: the products read a weight as it lies.
aclnnStatus aclnnTransMatmulWeightGetWorkspaceSize(aclTensor* mmWeightRef, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return PlanOperator("aclnnTransMatmulWeight", workspaceSize, executor, [&](OperatorCall& call) {
    const TensorView weight = RequiredTensor(call, mmWeightRef, "mmWeightRef", Usage::kUpdate);
    PaddedWeightElements(weight.shape, "mmWeightRef", weight.type, call.policy());
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnTransMatmulWeight)

aclnnStatus aclnnCalculateMatmulWeightSizeV2(const aclIntArray* tensorShape, aclDataType dataType,
                                             uint64_t* weightTensorSize) {
  return MeasureWeight(__func__, tensorShape, static_cast<DType>(NumberOf(dataType)), weightTensorSize);
}

aclnnStatus aclnnCalculateMatmulWeightSize(const aclIntArray* tensorShape, uint64_t* weightTensorSize) {
  return MeasureWeight(__func__, tensorShape, DType::kFloat16, weightTensorSize);
}
