// Hopper's own instructions, one function each. The tests put a host version in its place: tests/cuda/emulator/.
#pragma once

#include <cuda.h>

#include "backend/cuda/tile/ptx.cuh"

namespace foothill::cuda::ptx {

// Barriers in shared memory. A phase ends when all its arrivals and all its expected bytes have come.

__device__ __forceinline__ void InitBarrier(uint64_t& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(SharedAddress(&barrier)), "r"(arrivals) : "memory");
}

__device__ __forceinline__ void Arrive(uint64_t& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(SharedAddress(&barrier)) : "memory");
}

__device__ __forceinline__ void ArriveExpecting(uint64_t& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(SharedAddress(&barrier)), "r"(bytes)
               : "memory");
}

// Returns once the phase of this parity has ended. On a new barrier, parity 1 counts as ended.
__device__ __forceinline__ void WaitForPhase(uint64_t& barrier, unsigned parity) {
  asm volatile(
      "{\n.reg .pred done;\n"
      "again:\nmbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again;\n}" ::"r"(SharedAddress(&barrier)),
      "r"(parity)
      : "memory");
}

// Named barriers. Number 0 is that of __syncthreads.

__device__ __forceinline__ void SyncNamed(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void ArriveNamed(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// SyncNamed where a result depends on it, and not only the speed.
__device__ __forceinline__ void SyncThreads(int id, int threads) { SyncNamed(id, threads); }

// Waits for the whole warp, and is true in one lane, always the same one.
__device__ __forceinline__ bool Elected() {
  uint32_t elected;
  asm volatile("{\n.reg .pred p;\nelect.sync _|p, 0xffffffff;\nselp.u32 %0, 1, 0, p;\n}" : "=r"(elected));
  return elected != 0;
}

// For a whole warpgroup: the registers of each thread from here on.
template <int kCount>
__device__ __forceinline__ void ShrinkRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void GrowRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

// The copy engine. What lies outside the map is read as zero, is not written, and still counts as bytes that came.

using Coordinates = std::array<int, 5>;

__device__ __forceinline__ void LoadBox(uint32_t to, const CUtensorMap& map, Coordinates at, uint64_t& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::"r"(to),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), "r"(SharedAddress(&barrier))
      : "memory");
}

// Both addresses and the count are multiples of 16.
__device__ __forceinline__ void LoadBytes(void* to, const void* from, int bytes, uint64_t& barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :
               : "r"(SharedAddress(to)), "l"(from), "r"(bytes), "r"(SharedAddress(&barrier))
               : "memory");
}

__device__ __forceinline__ void StoreBox(uint32_t from, const CUtensorMap& map, Coordinates at) {
  asm volatile("cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];" ::"r"(from),
               "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4])
               : "memory");
}

__device__ __forceinline__ void CommitStores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until this thread's committed stores are done with shared memory.
__device__ __forceinline__ void WaitForStoresToRead() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }

// Orders this thread's ordinary accesses to shared memory before the copy engine's and the tensor cores'.
__device__ __forceinline__ void FenceAsyncProxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// LoadMatrices and its reverse, for memory that the copy engine uses too.

__device__ __forceinline__ Fragment LoadMatricesAt(uint32_t row) {
  Fragment m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(row)
               : "memory");
  return m;
}

__device__ __forceinline__ void StoreMatricesAt(uint32_t row, const Fragment& m) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(m[0]), "r"(m[1]),
               "r"(m[2]), "r"(m[3])
               : "memory");
}

// The tensor cores, for a whole warpgroup. A product owns its registers until it has been waited for.

__device__ __forceinline__ void FenceProducts() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void CommitProducts() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kGroupsLeft>
__device__ __forceinline__ void WaitForProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kGroupsLeft) : "memory");
}

// Keeps the compiler from moving uses of these registers across this point.
__device__ __forceinline__ void Pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ __forceinline__ void Pin(uint32_t& value) { asm volatile("" : "+r"(value)::"memory"); }

template <class T, size_t kCount>
__device__ __forceinline__ void Pin(std::array<T, kCount>& values) {
#pragma unroll
  for (T& value : values) Pin(value);
}

#define FOOTHILL_SUMS_4(n) "+f"(d[n][0]), "+f"(d[n][1]), "+f"(d[n][2]), "+f"(d[n][3])
#define FOOTHILL_SUMS_16(n) FOOTHILL_SUMS_4(n), FOOTHILL_SUMS_4(n + 1), FOOTHILL_SUMS_4(n + 2), FOOTHILL_SUMS_4(n + 3)
#define FOOTHILL_SUMS_32(n) FOOTHILL_SUMS_16(n), FOOTHILL_SUMS_16(n + 4)
#define FOOTHILL_FIRST_32                                                                                              \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30," \
  "%31"
#define FOOTHILL_SECOND_32                                           \
  "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47," \
  "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define FOOTHILL_FACTORS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "r"(int{add}), "n"(int{kTransposed})
#define FOOTHILL_WGMMA_64(types)                                                                                 \
  asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %37, 0;\nwgmma.mma_async.sync.aligned.m64n64k16.f32." types \
               " {" FOOTHILL_FIRST_32 "}, {%32,%33,%34,%35}, %36, add, 1, 1, %38;\n}"                            \
               : FOOTHILL_SUMS_32(0)                                                                             \
               : FOOTHILL_FACTORS)
#define FOOTHILL_WGMMA_128(types)                                                                                 \
  asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %69, 0;\nwgmma.mma_async.sync.aligned.m64n128k16.f32." types \
               " {" FOOTHILL_FIRST_32 "," FOOTHILL_SECOND_32 "}, {%64,%65,%66,%67}, %68, add, 1, 1, %70;\n}"      \
               : FOOTHILL_SUMS_32(0), FOOTHILL_SUMS_32(8)                                                         \
               : FOOTHILL_FACTORS)
#define FOOTHILL_WGMMA_SHARED(types)                                                                             \
  asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %34, 0;\nwgmma.mma_async.sync.aligned.m64n64k16.f32." types \
               " {" FOOTHILL_FIRST_32 "}, %32, %33, add, 1, 1, 0, 0;\n}"                                         \
               : FOOTHILL_SUMS_32(0)                                                                             \
               : "l"(a), "l"(b), "r"(int{add}))

// Starts d = a * b, plus d if `add`. a is 64 x 16, in registers, and b describes 16 x (8 kTiles) in shared memory. Each
// row of b's boxes is a column of b, or a row of b if kTransposed.
template <DType kType, bool kTransposed, size_t kTiles>
__device__ __forceinline__ void StartProduct(std::array<std::array<float, 4>, kTiles>& d, const Fragment& a, uint64_t b,
                                             bool add) {
  static_assert(kTiles == 8 || kTiles == 16);
  if constexpr (kTiles == 8 && kType == DType::kFloat16) {
    FOOTHILL_WGMMA_64("f16.f16");
  } else if constexpr (kTiles == 8) {
    FOOTHILL_WGMMA_64("bf16.bf16");
  } else if constexpr (kType == DType::kFloat16) {
    FOOTHILL_WGMMA_128("f16.f16");
  } else {
    FOOTHILL_WGMMA_128("bf16.bf16");
  }
}

// The same for 64 columns, with a in shared memory too. Each row of a's boxes is a row of a.
template <DType kType>
__device__ __forceinline__ void StartSharedProduct(std::array<std::array<float, 4>, 8>& d, uint64_t a, uint64_t b,
                                                   bool add) {
  if constexpr (kType == DType::kFloat16) {
    FOOTHILL_WGMMA_SHARED("f16.f16");
  } else {
    FOOTHILL_WGMMA_SHARED("bf16.bf16");
  }
}

}  // namespace foothill::cuda::ptx
