#include "ops/solve/solve.h"

#include "aclnnop/aclnn_triangular_solve.h"
#include "api/aclnn/named_operands.h"

using namespace foothill;

aclnnStatus aclnnTriangularSolveGetWorkspaceSize(const aclTensor* self, const aclTensor* A, bool upper, bool transpose,
                                                 bool unitriangular, aclTensor* xOut, aclTensor* mOut,
                                                 uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanOperator("aclnnTriangularSolve", workspaceSize, executor, [&](OperatorCall& call) {
    const NamedView right = NamedInput(call, self, "self");
    const NamedView matrix = NamedInput(call, A, "A");
    const NamedView solution = NamedOutput(call, xOut, "xOut");
    PlanTriangularSolve(right, matrix, {upper, transpose, unitriangular}, solution, NamedOutput(call, mOut, "mOut"),
                        call);
  });
}

FOOTHILL_LAUNCH_DOOR(aclnnTriangularSolve)
