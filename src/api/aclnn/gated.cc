#include "ops/gated/gated.h"

#include "aclnnop/aclnn_geglu.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "api/aclnn/named_operands.h"

using namespace foothill;

aclnnStatus aclnnSwiGluGetWorkspaceSize(const aclTensor* x, int64_t dim, const aclTensor* out, uint64_t* workspaceSize,
                                        aclOpExecutor** executor) {
  return PlanOperator("aclnnSwiGlu", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, x, "x");
    const NamedView output = NamedOutput(call, out, "out");
    PlanGate(input, {dim, GateActivation::kSilu}, output, std::nullopt, call);
  });
}

aclnnStatus aclnnGeGluV3GetWorkspaceSize(const aclTensor* self, int64_t dim, int64_t approximate, bool activateLeft,
                                         aclTensor* out, aclTensor* outGelu, uint64_t* workspaceSize,
                                         aclOpExecutor** executor) {
  return PlanOperator("aclnnGeGluV3", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, self, "self");
    const NamedView output = NamedOutput(call, out, "out");
    if (approximate != 0 && approximate != 1) Refuse("approximate is {}, expected 0 or 1", approximate);
    const GateActivation gelu = approximate == 1 ? GateActivation::kGeluTanh : GateActivation::kGelu;
    PlanGate(input, {dim, gelu, activateLeft}, output, NamedOutput(call, outGelu, "outGelu"), call);
  });
}

aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor* x, const aclTensor* cos, const aclTensor* sin,
                                                         int64_t mode, aclTensor* out, uint64_t* workspaceSize,
                                                         aclOpExecutor** executor) {
  return PlanOperator("aclnnRotaryPositionEmbedding", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView input = NamedInput(call, x, "x");
    const NamedView cosines = NamedInput(call, cos, "cos");
    const NamedView sines = NamedInput(call, sin, "sin");
    PlanRotary(input, cosines, sines, mode, NamedOutput(call, out, "out"), call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnSwiGlu)
FOOTHILL_LAUNCH_DOOR(aclnnGeGluV3)
FOOTHILL_LAUNCH_DOOR(aclnnRotaryPositionEmbedding)
