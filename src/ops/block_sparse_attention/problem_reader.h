// Checks the parameters that the forward and backward calls share, and turns them into a problem.
#pragma once

#include "core/attention_problem.h"
#include "ops/attention_layout.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill {

// Ascend's rules differ a little between the two, and only the forward pass writes attentionOut and softmaxLse.
enum class Pass : uint8_t { kForward, kBackward };

Layout ParseLayout(std::string_view text, std::string_view name);

AttentionProblem ReadBlockSparseProblem(const BlockSparseAttentionArguments& arguments, const Policy& policy,
                                        Pass pass);

}  // namespace foothill
