#include "emulator/copy_engine.h"

#include <cuda_runtime.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "emulator/block.h"
#include "emulator/layouts.h"

namespace emulator {
namespace {

constexpr int kBoxColumns = 64;
constexpr int kChunkBytes = 16;
constexpr int kChunkColumns = 8;

struct TensorMap {
  uintptr_t base;
  std::array<int64_t, 5> sizes;
  std::array<int64_t, 5> strides;  // in bytes
  int box_rows;
};
static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

struct Box {
  uint32_t address;
  TensorMap map;
  Coordinates at;

  int bytes() const { return map.box_rows * kBoxColumns * 2; }

  // Calls visit(chunk in shared memory, chunk of the tensor, how many of its bytes are inside the map).
  template <class Visit>
  void ForEachChunk(const Visit& visit) const {
    for (int row = 0; row < map.box_rows; ++row) {
      uintptr_t start = map.base;
      bool inside = true;
      for (int axis = 1; axis < 5; ++axis) {
        const int64_t index = at[axis] + (axis == 1 ? row : 0);
        inside = inside && index >= 0 && index < map.sizes[axis];
        start += index * map.strides[axis];
      }
      for (int column = 0; column < kBoxColumns; column += kChunkColumns) {
        const int64_t count = inside ? std::clamp<int64_t>(map.sizes[0] - at[0] - column, 0, kChunkColumns) : 0;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the base may lie outside the tensor
        auto* const there = reinterpret_cast<std::byte*>(start + 2 * (at[0] + column));
        visit(shared_memory + BoxAddress(address, row, column), there, 2 * count);
      }
    }
  }
};

struct PhaseBarrier {
  int arrivals;
  int missing_arrivals;
  int missing_bytes = 0;
  unsigned phase = 0;
  std::vector<std::function<void()>> loads = {};

  void Add(int arrived, int bytes_to_expect) {
    missing_arrivals -= arrived;
    missing_bytes += bytes_to_expect;
    if (missing_arrivals < 0) Misuse("a barrier gets too many arrivals in one phase");
    if (missing_arrivals > 0 || missing_bytes != 0) return;
    missing_arrivals = arrivals;
    ++phase;
  }
};

struct ThreadCopies {
  std::vector<Box> stores;
  size_t committed = 0;
  std::vector<uint32_t> unfenced;
};

struct CopyEngine {
  std::map<uint32_t, PhaseBarrier> barriers;
  PhaseBarrier* awaited = nullptr;
  std::map<unsigned, ThreadCopies> threads;
};

CopyEngine& engine = *new CopyEngine;

PhaseBarrier& BarrierAt(uint32_t address) {
  const auto found = engine.barriers.find(address);
  if (found == engine.barriers.end()) Misuse("a barrier is used before it is initialised");
  return found->second;
}

void CheckFenced(uint32_t start, int bytes) {
  for (const auto& [thread, copies] : engine.threads) {
    if (std::ranges::any_of(copies.unfenced,
                            [&](uint32_t address) { return address - start < static_cast<uint32_t>(bytes); })) {
      Misuse("the copy engine follows an ordinary access to shared memory with no proxy fence between");
    }
  }
}

Box StartBox(uint32_t address, const CUtensorMap& map, const Coordinates& at) {
  Box box{address, {}, at};
  std::memcpy(&box.map, &map, sizeof box.map);
  if (address % 1024 != 0) Misuse("a swizzled box is not aligned to 1024 bytes");
  if (at[0] < 0 || at[0] % kChunkColumns != 0) Misuse("a box does not start at a multiple of 16 bytes");
  CheckFenced(address, box.bytes());
  return box;
}

void StartLoad(uint32_t to, int bytes, uint32_t barrier, const std::function<void()>& copy) {
  CheckFenced(barrier, sizeof(uint64_t));
  std::memset(shared_memory + to, kNanByte, bytes);
  BarrierAt(barrier).loads.emplace_back([=] {
    copy();
    BarrierAt(barrier).Add(0, -bytes);
  });
}

// It refuses what the driver's header forbids, except strides that overlap, and what is not modelled.
CUresult EncodeTensorMap(CUtensorMap* to, CUtensorMapDataType /*type*/, cuuint32_t rank, void* base,
                         const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                         const cuuint32_t* element_steps, CUtensorMapInterleave /*interleave*/,
                         CUtensorMapSwizzle /*swizzle*/, CUtensorMapL2promotion /*promotion*/,
                         CUtensorMapFloatOOBfill /*fill*/) {
  TensorMap map{reinterpret_cast<uintptr_t>(base), {}, {}, static_cast<int>(box[1])};
  bool valid = rank == 5 && reinterpret_cast<uintptr_t>(to) % 64 == 0 && map.base % kChunkBytes == 0 &&
               box[0] == kBoxColumns && box[1] >= 1 && box[1] <= 256;
  for (int axis = 0; valid && axis < 5; ++axis) {
    const cuuint64_t stride = axis == 0 ? 0 : strides[axis - 1];
    valid = sizes[axis] >= 1 && sizes[axis] <= uint64_t{1} << 32 && stride % kChunkBytes == 0 &&
            stride < uint64_t{1} << 40 && element_steps[axis] == 1 && (axis < 2 || box[axis] == 1);
    map.sizes[axis] = static_cast<int64_t>(sizes[axis]);
    map.strides[axis] = static_cast<int64_t>(stride);
  }
  std::memcpy(to, &map, sizeof map);
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

void InitBarrier(uint32_t barrier, int arrivals) {
  engine.barriers[barrier] = {arrivals, arrivals};
  NoteOrdinaryAccess(barrier);
}

void ArriveAt(uint32_t barrier, int bytes_to_expect) { BarrierAt(barrier).Add(1, bytes_to_expect); }

void WaitForPhase(uint32_t barrier, unsigned parity) {
  PhaseBarrier& state = BarrierAt(barrier);
  WaitUntil([&] {
    if (state.phase % 2 != parity) return true;
    if (!state.loads.empty()) engine.awaited = &state;
    return false;
  });
}

void LoadBox(uint32_t to, const CUtensorMap& map, const Coordinates& at, uint32_t barrier) {
  const Box box = StartBox(to, map, at);
  StartLoad(to, box.bytes(), barrier, [box] {
    box.ForEachChunk([](std::byte* here, const std::byte* there, int64_t bytes) {
      if (bytes < kChunkBytes) std::memset(here, 0, kChunkBytes);
      if (bytes > 0) std::memcpy(here, there, bytes);
    });
  });
}

void LoadBytes(uint32_t to, const void* from, int bytes, uint32_t barrier) {
  if ((to | reinterpret_cast<uintptr_t>(from) | bytes) % kChunkBytes != 0) Misuse("a bulk copy is not aligned");
  CheckFenced(to, bytes);
  StartLoad(to, bytes, barrier, [=] { std::memcpy(shared_memory + to, from, bytes); });
}

bool LandAwaitedLoad() {
  PhaseBarrier* const barrier = std::exchange(engine.awaited, nullptr);
  if (barrier == nullptr || barrier->loads.empty()) return false;
  barrier->loads.back()();
  barrier->loads.pop_back();
  return true;
}

void StoreBox(uint32_t from, const CUtensorMap& map, const Coordinates& at) {
  if (std::ranges::min(at) < 0) Misuse("a store starts at a negative coordinate");
  engine.threads[threadIdx.x].stores.push_back(StartBox(from, map, at));
}

void CommitStores() {
  ThreadCopies& copies = engine.threads[threadIdx.x];
  copies.committed = copies.stores.size();
}

void FinishStores() {
  ThreadCopies& copies = engine.threads[threadIdx.x];
  for (; copies.committed > 0; --copies.committed) {
    copies.stores.front().ForEachChunk([](const std::byte* here, std::byte* there, int64_t bytes) {
      if (bytes > 0) std::memcpy(there, here, bytes);
    });
    copies.stores.erase(copies.stores.begin());
  }
}

void NoteOrdinaryAccess(uint32_t address) { engine.threads[threadIdx.x].unfenced.push_back(address); }

void FenceAsyncProxy() {
  ThreadCopies& copies = engine.threads[threadIdx.x];
  copies.unfenced.clear();
  if (copies.stores.empty()) engine.threads.erase(threadIdx.x);  // CheckFenced then has few to look at
}

void EndCopyEngineBlock() {
  if (std::ranges::any_of(engine.barriers, [](const auto& entry) { return !entry.second.loads.empty(); }) ||
      std::ranges::any_of(engine.threads, [](const auto& entry) { return !entry.second.stores.empty(); })) {
    Misuse("a block ended while the copy engine still used its shared memory");
  }
  engine = {};
}

}  // namespace emulator

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** entry, unsigned /*version*/, unsigned /*flags*/) {
  const bool known = std::string_view(name) == "cuTensorMapEncodeTiled";
  *entry = known ? reinterpret_cast<void*>(emulator::EncodeTensorMap) : emulator::FindVirtualMemoryCall(name);
  return cudaSuccess;
}
