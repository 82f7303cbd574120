// Backend's virtual memory, on the driver's.
#pragma once

#include "backend/backend.h"

namespace foothill::cuda {

void* ReserveGpuAddresses(int gpu, size_t bytes);
void ReleaseGpuAddresses(void* start, size_t bytes) noexcept;
std::unique_ptr<const PhysicalMemory> AllocateGpuPages(int gpu, size_t bytes);

}  // namespace foothill::cuda
