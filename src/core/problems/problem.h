// All that a backend can be asked to compute. Each problem is a plain value, whose Bind lists its pointers.
#pragma once

#include <variant>

#include "core/problems/attention.h"
#include "core/problems/attention_grad.h"
#include "core/problems/combine.h"
#include "core/problems/convolution.h"
#include "core/problems/copy.h"
#include "core/problems/elementwise.h"
#include "core/problems/gated.h"
#include "core/problems/index.h"
#include "core/problems/matmul.h"
#include "core/problems/norm.h"
#include "core/problems/pool.h"
#include "core/problems/reduce.h"
#include "core/problems/solve.h"

namespace foothill {

using Problem =
    std::variant<AttentionProblem, AttentionGradProblem, ClearProblem, CombineProblem, ConvertProblem, CopyProblem,
                 ElementwiseProblem, IndexProblem, MatmulProblem, FoldProblem, UnfoldProblem, GateProblem, NormProblem,
                 PoolProblem, ReduceProblem, RotaryProblem, ScanProblem, SoftmaxProblem, SolveProblem, SortProblem>;

}  // namespace foothill
