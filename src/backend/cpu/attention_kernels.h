// The entry points of kernels/attention/.
#pragma once

#include "backend/cpu/attention_keys.h"
#include "backend/cpu/targets.h"
#include "core/function_ref.h"

namespace foothill::cpu {

// The group that this thread will run next, or null. A kernel asks during its last step, and prefetches for it.
using NextGroup = FunctionRef<const QueryGroup*()>;

using AttentionKernel = void(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group,
                             NextGroup next_group);

// For groups with too few rows to fill a vector.
struct ThinAttention {
  int64_t most_rows;
  AttentionKernel* run;
};

FOOTHILL_ALL_TARGETS(FOOTHILL_DECLARE_KERNEL, AttentionKernel WideAttention)
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL, extern const ThinAttention kThinAttention)
FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL,
                       void ClassifyMask(const AttentionProblem& problem, const MaskTiles::Strip& strip))

}  // namespace foothill::cpu
