#pragma once

#include <cstdlib>
#include <string>

#include "support/device.h"

namespace foothill::test {

// While it lives, the emulated GPU runs blocks and warps in another order. A real one needs no asking.
class EmulatedSchedule {
 public:
  explicit EmulatedSchedule(int64_t seed) {
    if (OnCuda()) setenv(kName, std::to_string(seed).c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no task is queued
  }
  EmulatedSchedule(const EmulatedSchedule&) = delete;
  EmulatedSchedule& operator=(const EmulatedSchedule&) = delete;
  ~EmulatedSchedule() {
    if (OnCuda()) unsetenv(kName);  // NOLINT(concurrency-mt-unsafe)
  }

 private:
  static constexpr const char* kName = "FOOTHILL_EMULATED_SCHEDULE";
};

}  // namespace foothill::test
