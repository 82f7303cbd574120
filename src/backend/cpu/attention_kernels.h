// The entry points of kernels/attention/.
#pragma once

#include "backend/cpu/attention_keys.h"
#include "backend/cpu/targets.h"

namespace foothill::cpu {

using AttentionKernel = void(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group);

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
