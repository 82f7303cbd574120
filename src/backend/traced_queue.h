#pragma once

#include "backend/backend.h"
#include "core/function_ref.h"

namespace foothill {

// Runs `body` on a queue that passes its work to `queue`, and makes a span of each kernel and copy. It waits for each,
// so that on a GPU too the spans show the work and not its launch.
void WithTracedQueue(Queue& queue, FunctionRef<void(Queue&)> body);

}  // namespace foothill
