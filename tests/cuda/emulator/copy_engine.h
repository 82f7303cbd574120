// Hopper's copy engine, and the barriers in shared memory on which its loads complete.
//
// A load fills its target with NaNs at once. It lands only when no warp can run and one waits for its barrier. A store
// reads shared memory only when it is waited for.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

namespace emulator {

// All addresses are in shared memory.
void InitBarrier(uint32_t barrier, int arrivals);
void ArriveAt(uint32_t barrier, int bytes_to_expect);
void WaitForPhase(uint32_t barrier, unsigned parity);

using Coordinates = std::array<int, 5>;
void LoadBox(uint32_t to, const CUtensorMap& map, const Coordinates& at, uint32_t barrier);
void LoadBytes(uint32_t to, const void* from, int bytes, uint32_t barrier);
void StoreBox(uint32_t from, const CUtensorMap& map, const Coordinates& at);
void CommitStores();
void FinishStores();

// The copy engine may not follow an ordinary access to these 16 bytes until this thread has fenced it.
void NoteOrdinaryAccess(uint32_t address);
void FenceAsyncProxy();

// For the scheduler. Returns whether there was such a load.
bool LandAwaitedLoad();
void EndCopyEngineBlock();

}  // namespace emulator
