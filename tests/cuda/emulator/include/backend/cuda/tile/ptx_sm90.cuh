// Stands in for src/backend/cuda/tile/ptx_sm90.cuh.
#pragma once

#include <cuda.h>

#include "backend/cuda/tile/ptx.cuh"
#include "emulator/copy_engine.h"
#include "emulator/waits.h"
#include "emulator/wgmma.h"

namespace foothill::cuda::ptx {

using Caller = std::source_location;
using emulator::CommitProducts;
using emulator::CommitStores;
using emulator::Coordinates;
using emulator::StoreBox;

inline void InitBarrier(uint64_t& barrier, int arrivals) { emulator::InitBarrier(SharedAddress(&barrier), arrivals); }
inline void Arrive(uint64_t& barrier) { emulator::ArriveAt(SharedAddress(&barrier), 0); }
inline void ArriveExpecting(uint64_t& barrier, int bytes) { emulator::ArriveAt(SharedAddress(&barrier), bytes); }

inline void WaitForPhase(uint64_t& barrier, unsigned parity, Caller caller = Caller::current()) {
  if (emulator::Honours(caller, SharedAddress(&barrier))) emulator::WaitForPhase(SharedAddress(&barrier), parity);
}

inline void SyncNamed(int id, int threads) { emulator::NamedBarrier(id, threads, /*wait=*/true); }
inline void ArriveNamed(int id, int threads) { emulator::NamedBarrier(id, threads, /*wait=*/false); }

inline void SyncThreads(int id, int threads, Caller caller = Caller::current()) {
  if (emulator::Honours(caller)) SyncNamed(id, threads);
}

// Not the first lane, which a kernel must not count on.
inline bool Elected() {
  emulator::Meet(emulator::Instruction::kElect);
  return threadIdx.x % emulator::kLanes == 5;
}

template <int kCount>
void ShrinkRegisters() {}
template <int kCount>
void GrowRegisters() {}
template <class Registers>
void Pin(Registers& /*registers*/) {}

inline void LoadBox(uint32_t to, const CUtensorMap& map, Coordinates at, uint64_t& barrier) {
  emulator::LoadBox(to, map, at, SharedAddress(&barrier));
}

inline void LoadBytes(void* to, const void* from, int bytes, uint64_t& barrier) {
  emulator::LoadBytes(SharedAddress(to), from, bytes, SharedAddress(&barrier));
}

inline void WaitForStoresToRead(Caller caller = Caller::current()) {
  if (emulator::Honours(caller)) emulator::FinishStores();
}

inline void FenceAsyncProxy(Caller caller = Caller::current()) {
  if (emulator::Honours(caller)) emulator::FenceAsyncProxy();
}

inline Fragment LoadMatricesAt(uint32_t row) {
  emulator::NoteOrdinaryAccess(row);
  return LoadMatrices(SharedMemory() + row);
}

inline void StoreMatricesAt(uint32_t row, const Fragment& matrices) {
  if (row % 16 != 0) emulator::Misuse("a 16-byte access is not aligned");
  emulator::NoteOrdinaryAccess(row);
  *reinterpret_cast<std::array<uint16_t, 8>*>(SharedMemory() + row) = emulator::RowToStore(matrices);
}

inline void FenceProducts(Caller caller = Caller::current()) {
  if (emulator::Honours(caller)) emulator::FenceProducts();
}

template <int kGroupsLeft>
void WaitForProducts(Caller caller = Caller::current()) {
  if (emulator::Honours(caller)) emulator::WaitForProducts(kGroupsLeft);
}

template <DType kType, bool kTransposed, size_t kTiles>
void StartProduct(std::array<std::array<float, 4>, kTiles>& d, const Fragment& a, uint64_t b, bool add) {
  emulator::StartProduct({kType, reinterpret_cast<float*>(&d), 8 * kTiles, &a, b, kTransposed, add});
}

template <DType kType>
void StartSharedProduct(std::array<std::array<float, 4>, 8>& d, uint64_t a, uint64_t b, bool add) {
  emulator::StartProduct({kType, reinterpret_cast<float*>(&d), 64, nullptr, b, false, add, a});
}

}  // namespace foothill::cuda::ptx
