#pragma once

#include "backend/gpu_links.h"

namespace foothill::cuda {

// Loads NCCL at the first call. Null if the build had no header for it, or this machine has no recent library.
GpuLinks* NcclLinks();

}  // namespace foothill::cuda
