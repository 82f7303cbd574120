// Leaves out one of a kernel's waits or fences, to show that the tests would notice: see tests/cuda/remove_each_wait.
#pragma once

#include <cstdint>
#include <source_location>

namespace emulator {

// False for the Nth different wait that the process meets, if FOOTHILL_EMULATED_FAULT is wait_N. Waits differ by their
// line, and by the barrier that they name.
bool Honours(const std::source_location& wait, uint32_t barrier = 0);

}  // namespace emulator
