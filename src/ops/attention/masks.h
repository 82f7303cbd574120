#pragma once

#include "ops/attention/front.h"

namespace foothill {

constexpr bool IsFlagType(DType type) { return type == DType::kInt8 || type == DType::kUint8 || type == DType::kBool; }

// The queries and keys that a block mask of the usual size covers: the tensors' rows, or where they are packed or
// paged, the longest lengths or the caller's bound on them.
Lengths MaskedRows(const AttentionRequest& request, const AttentionProblem& problem);

// The most queries and keys that the request's masks and bias have room for.
Lengths RoomOfMasks(const AttentionRequest& request);

// A tensor with a value for each score, which broadcasts as NumPy's do. It may have room for more than the longest
// lengths.
HeadsView ScoresOf(const TensorView& view, std::string_view name, const AttentionProblem& problem);

// Sets the block mask, the band and the token mask of a problem that has its heads and sequences.
void ReadMasks(const AttentionRequest& request, AttentionProblem& problem);

}  // namespace foothill
