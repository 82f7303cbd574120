// The parameters that Ascend reserves: token masks, windows and pages. docs/extensions.md gives their meaning.
#pragma once

#include "ops/attention/masks.h"
#include "ops/block_sparse_attention/block_sparse_attention.h"

namespace foothill {

constexpr bool IsPagedLayout(std::string_view layout) { return layout == "PA_BBND" || layout == "PA_BNBD"; }

// Refuses any that is in use, unless the policy has extensions on.
void AllowReserved(const BlockSparseAttentionArguments& arguments, const Policy& policy);

// Sets the band and the token mask of the request.
void TranslateMaskType(const BlockSparseAttentionArguments& arguments, AttentionRequest& request);

// A pool of keys or values, in any paged layout, as [pages, heads, blockSize, head_size].
TensorView PagesOfKeys(const BlockSparseAttentionArguments& arguments, int64_t head_size, const TensorView& pool);

}  // namespace foothill
