// The lengths of a block-sparse call's sequences, and where their keys lie. The tensors' shapes have been checked.
#pragma once

#include <vector>

#include "ops/attention_layout.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill {

std::vector<Sequence> ReadSequences(const BlockSparseAttentionArguments& arguments, Layout layout);

// For a call with a blockTable. Sets the problem's sequences and pages.
void ReadPagedSequences(const BlockSparseAttentionArguments& arguments, Layout layout, AttentionProblem& problem);

}  // namespace foothill
