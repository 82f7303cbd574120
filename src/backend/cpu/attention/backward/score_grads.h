// The elementwise middle of a step: from the two dot products to the cells of P and dS.
#pragma once

#include "backend/cpu/attention/backward/plane_memory.h"
#include "core/problems/attention_grad.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Each has lines of kKeyLinePitch floats, with keys along them.
struct StepMatrices {
  float* weights;      // Q K^T by row; then P, after dropout, by cell of rows
  float* score_grads;  // dO V^T by row; then the gradient of Q K^T, without the scale, by cell of rows
  float* along_keys;   // the latter by row, in cells of keys. Where a cell is one float, this is score_grads.
};

// Also adds the step's share to the bias's gradient, unless that is summed over keys.
void ComputeScoreGrads(const AttentionGradProblem& problem, const QueryGroup& group, const RowSums& sums,
                       const KeyStep& step, const StepMatrices& matrices);

}  // namespace foothill::cpu::FOOTHILL_TARGET
