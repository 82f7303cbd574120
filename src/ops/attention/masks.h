#pragma once

#include "ops/attention/front.h"

namespace foothill {

constexpr bool IsFlagType(DType type) { return type == DType::kInt8 || type == DType::kUint8 || type == DType::kBool; }

// Makes the mask the request's token mask. Refuses a float one, which the front would take for a bias.
FOOTHILL_PRIVATE void HideKeys(const TensorView& mask, AttentionRequest& request);

// The queries and keys that a block mask of the usual size covers: the tensors' rows, or where they are packed or
// paged, the longest lengths.
Lengths MaskedRows(const AttentionRequest& request, const AttentionProblem& problem);

// Sets the block mask, the band and the token mask of a problem that has its heads and sequences.
void ReadMasks(const AttentionRequest& request, AttentionProblem& problem);

}  // namespace foothill
