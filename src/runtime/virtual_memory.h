// Reserved addresses, physical blocks, and mappings of one to the other. As with an allocation, what the program gives
// back lasts until the queued work that touches it is done.
#pragma once

#include <cstddef>

namespace foothill {

// Rounds up to kMappingUnit.
void* ReserveAddresses(int device, size_t bytes);
void ReleaseAddresses(void* start);
bool IsReserved(const void* address);

// By handle. A block that is freed lasts while it is mapped.
void* AllocatePhysical(int device, size_t bytes);
void FreePhysical(void* handle);

// Waits for any queued work that still uses an earlier mapping of those addresses.
void MapMemory(void* start, size_t bytes, void* handle);
void UnmapMemory(void* start);

}  // namespace foothill
