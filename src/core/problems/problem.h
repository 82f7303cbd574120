// All that a backend can be asked to compute. Each problem is a plain value, whose Bind lists its pointers.
#pragma once

#include <variant>

#include "core/problems/attention.h"
#include "core/problems/attention_grad.h"
#include "core/problems/combine.h"
#include "core/problems/copy.h"
#include "core/problems/elementwise.h"
#include "core/problems/index.h"
#include "core/problems/matmul.h"

namespace foothill {

using Problem = std::variant<AttentionProblem, AttentionGradProblem, ClearProblem, CombineProblem, ConvertProblem,
                             CopyProblem, ElementwiseProblem, IndexProblem, MatmulProblem>;

}  // namespace foothill
