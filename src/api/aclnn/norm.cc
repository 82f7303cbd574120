#include "ops/norm/norm.h"

#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_group_norm.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_logsoftmax.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_softmax_cross_entropy_with_logits.h"
#include "api/aclnn/named_operands.h"

using namespace foothill;

namespace {

NormTensors LayerNormTensors(OperatorCall& call, const aclTensor* input, const aclTensor* weight, const aclTensor* bias,
                             const aclTensor* out, const aclTensor* mean, const aclTensor* rstd) {
  return {.input = NamedInput(call, input, "input"),
          .scale = NamedIfGiven(call, weight, "weightOptional"),
          .shift = NamedIfGiven(call, bias, "biasOptional"),
          .output = NamedOutput(call, out, "out"),
          .mean = NamedIfGiven(call, mean, "meanOutOptional", Usage::kWrite),
          .rstd = NamedIfGiven(call, rstd, "rstdOutOptional", Usage::kWrite)};
}

}  // namespace

aclnnStatus aclnnRmsNormGetWorkspaceSize(const aclTensor* x, const aclTensor* gamma, double epsilon,
                                         const aclTensor* yOut, const aclTensor* rstdOut, uint64_t* workspaceSize,
                                         aclOpExecutor** executor) {
  return PlanOperator("aclnnRmsNorm", workspaceSize, executor, [&](OperatorCall& call) {
    const NormTensors tensors{.input = NamedInput(call, x, "x"),
                              .scale = NamedInput(call, gamma, "gamma"),
                              .output = NamedOutput(call, yOut, "yOut"),
                              .rstd = NamedOutput(call, rstdOut, "rstdOut")};
    PlanRmsNorm(tensors, epsilon, call);
  });
}

aclnnStatus aclnnAddRmsNormGetWorkspaceSize(const aclTensor* x1, const aclTensor* x2, const aclTensor* gamma,
                                            double epsilon, const aclTensor* yOut, const aclTensor* rstdOut,
                                            const aclTensor* xOut, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnAddRmsNorm", workspaceSize, executor, [&](OperatorCall& call) {
    const NormTensors tensors{.input = NamedInput(call, x1, "x1"),
                              .addend = NamedInput(call, x2, "x2"),
                              .scale = NamedInput(call, gamma, "gamma"),
                              .output = NamedOutput(call, yOut, "yOut"),
                              .rstd = NamedOutput(call, rstdOut, "rstdOut"),
                              .sum = NamedOutput(call, xOut, "xOut")};
    PlanRmsNorm(tensors, epsilon, call);
  });
}

aclnnStatus aclnnLayerNormGetWorkspaceSize(const aclTensor* input, const aclIntArray* normalizedShape,
                                           const aclTensor* weightOptional, const aclTensor* biasOptional, double eps,
                                           aclTensor* out, aclTensor* meanOutOptional, aclTensor* rstdOutOptional,
                                           uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnLayerNorm", workspaceSize, executor, [&](OperatorCall& call) {
    PlanLayerNorm(LayerNormTensors(call, input, weightOptional, biasOptional, out, meanOutOptional, rstdOutOptional),
                  RequiredArray(normalizedShape, "normalizedShape"), eps, call);
  });
}

aclnnStatus aclnnLayerNormWithImplModeGetWorkspaceSize(const aclTensor* input, const aclIntArray* normalizedShape,
                                                       const aclTensor* weightOptional, const aclTensor* biasOptional,
                                                       double eps, aclTensor* out, aclTensor* meanOutOptional,
                                                       aclTensor* rstdOutOptional, int32_t implMode,
                                                       uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnLayerNormWithImplMode", workspaceSize, executor, [&](OperatorCall& call) {
    if (implMode < 0 || implMode > 2) Refuse("implMode is {}, expected 0, 1 or 2", implMode);
    PlanLayerNorm(LayerNormTensors(call, input, weightOptional, biasOptional, out, meanOutOptional, rstdOutOptional),
                  RequiredArray(normalizedShape, "normalizedShape"), eps, call);
  });
}

aclnnStatus aclnnGroupNormGetWorkspaceSize(const aclTensor* self, const aclTensor* gamma, const aclTensor* beta,
                                           int64_t N, int64_t C, int64_t HxW, int64_t group, double eps, aclTensor* out,
                                           aclTensor* meanOut, aclTensor* rstdOut, uint64_t* workspaceSize,
                                           aclOpExecutor** executor) {
  return PlanOperator("aclnnGroupNorm", workspaceSize, executor, [&](OperatorCall& call) {
    const NormTensors tensors{.input = NamedInput(call, self, "self"),
                              .scale = NamedIfGiven(call, gamma, "gamma"),
                              .shift = NamedIfGiven(call, beta, "beta"),
                              .output = NamedOutput(call, out, "out"),
                              .mean = NamedOutput(call, meanOut, "meanOut"),
                              .rstd = NamedOutput(call, rstdOut, "rstdOut")};
    PlanGroupNorm(tensors, {N, C, HxW, group}, eps, call);
  });
}

aclnnStatus aclnnSoftmaxGetWorkspaceSize(const aclTensor* self, int64_t dim, aclTensor* out, uint64_t* workspaceSize,
                                         aclOpExecutor** executor) {
  return PlanOperator("aclnnSoftmax", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanSoftmax(SoftmaxForm::kPlain, input, dim, output, call);
  });
}

aclnnStatus aclnnLogSoftmaxGetWorkspaceSize(const aclTensor* self, int64_t dim, aclTensor* out, uint64_t* workspaceSize,
                                            aclOpExecutor** executor) {
  return PlanOperator("aclnnLogSoftmax", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    PlanSoftmax(SoftmaxForm::kLog, input, dim, output, call);
  });
}

aclnnStatus aclnnSoftmaxCrossEntropyWithLogitsGetWorkspaceSize(const aclTensor* features, const aclTensor* labels,
                                                               const aclTensor* loss, const aclTensor* backprop,
                                                               uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnSoftmaxCrossEntropyWithLogits", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView logits = NamedInput(call, features, "features");
    const NamedView probabilities = NamedInput(call, labels, "labels");
    const NamedView losses = NamedOutput(call, loss, "loss");
    PlanCrossEntropy(logits, probabilities, losses, NamedOutput(call, backprop, "backprop"), call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnRmsNorm)
FOOTHILL_LAUNCH_DOOR(aclnnAddRmsNorm)
FOOTHILL_LAUNCH_DOOR(aclnnLayerNorm)
FOOTHILL_LAUNCH_DOOR(aclnnLayerNormWithImplMode)
FOOTHILL_LAUNCH_DOOR(aclnnGroupNorm)
FOOTHILL_LAUNCH_DOOR(aclnnSoftmax)
FOOTHILL_LAUNCH_DOOR(aclnnLogSoftmax)
FOOTHILL_LAUNCH_DOOR(aclnnSoftmaxCrossEntropyWithLogits)
