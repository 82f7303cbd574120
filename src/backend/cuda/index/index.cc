#include "backend/cuda/prepare.h"
#include "core/error.h"

namespace foothill::cuda {

Prepared Prepare(IndexProblem problem) {
  Fail(Fault::kUnsupported, "the CUDA backend does not follow {}; the CPU backend does", problem.index_name);
}

}  // namespace foothill::cuda
