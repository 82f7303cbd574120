// What the trace says of a kernel's work.
#pragma once

#include <cstdint>

#include "backend/backend.h"

namespace foothill {

struct Cost {
  const char* work;  // the span's name
  double flops = 0;
  int64_t bytes = 0;  // written
};

// May read a block mask through the queue, and wait for that.
Cost CostOf(const Kernel& kernel, const Addresses& addresses, Queue& queue);

}  // namespace foothill
