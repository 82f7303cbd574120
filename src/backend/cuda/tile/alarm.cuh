#pragma once

#include "backend/cuda/tile/alarm.h"
#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {

// Any threads may call it. The first is reported.
FOOTHILL_DEVICE void Raise(const Alarm& alarm, int64_t first = 0, int64_t second = 0, int64_t third = 0,
                           int64_t fourth = 0) {
  FailureRecord& record = *alarm.record;
  if (atomicCAS(&record.claimed, 0, 1) != 0) return;
  record.alarm = alarm;
  record.numbers = {first, second, third, fourth};
  __threadfence_system();
  *static_cast<volatile int*>(&record.written) = 1;
}

}  // namespace foothill::cuda
