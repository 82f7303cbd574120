// Backend's virtual memory, on the host's.
#pragma once

#include "backend/backend.h"

namespace foothill::cpu {

// What the kernel could give without swapping counts as free.
MemoryUse HostMemoryUse();

void* ReserveHostAddresses(size_t bytes);
void ReleaseHostAddresses(void* start, size_t bytes) noexcept;
std::unique_ptr<const PhysicalMemory> AllocateHostPages(size_t bytes);

}  // namespace foothill::cpu
