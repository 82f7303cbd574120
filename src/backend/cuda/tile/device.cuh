// What every kernel shares: launching, a thread's place, and elements whose type is known only at run time.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "backend/cuda/tile/ptx.cuh"
#include "core/dtype.h"

#define FOOTHILL_DEVICE __device__ __forceinline__

// An array stays in registers only if every loop over it is unrolled.
#ifdef __CUDACC__
#define FOOTHILL_UNROLLED _Pragma("unroll")
#define FOOTHILL_ROLLED _Pragma("unroll 1")
#else
#define FOOTHILL_UNROLLED
#define FOOTHILL_ROLLED
#endif

namespace foothill::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kLog2E = std::numbers::log2e_v<float>;

struct Grid {
  int64_t blocks;  // from 1 to INT32_MAX
  int threads;
  int shared_bytes = 0;
};

template <class Arguments>
cudaError_t Launch(void (*kernel)(Arguments), Grid grid, cudaStream_t stream, const Arguments& arguments) {
  if (grid.shared_bytes > 0) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes);
    if (status != cudaSuccess) return status;
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

FOOTHILL_DEVICE int Thread() { return static_cast<int>(threadIdx.x); }
FOOTHILL_DEVICE int Block() { return static_cast<int>(blockIdx.x); }
FOOTHILL_DEVICE int Lane() { return static_cast<int>(threadIdx.x % kWarpSize); }
FOOTHILL_DEVICE int Warp() { return static_cast<int>(threadIdx.x / kWarpSize); }

// For a value that all lanes hold. The compiler then knows that a branch on it keeps the warp together, and needs no
// second version of the shuffles behind it.
FOOTHILL_DEVICE int WarpUniform(int value) { return __shfl_sync(kAllLanes, value, 0); }

// By value, because device code cannot refer to a constant of the host's as std::min does.
template <class T>
FOOTHILL_DEVICE T Least(T a, T b) {
  return a < b ? a : b;
}

template <class T>
FOOTHILL_DEVICE T Greatest(T a, T b) {
  return a < b ? b : a;
}

// These three take float32, float16, bfloat16, and one-byte integers, which count as signed.
FOOTHILL_DEVICE uint32_t LoadBits(const std::byte* data, int64_t index, DType type) {
  if (IsHalf(type)) return reinterpret_cast<const uint16_t*>(data)[index];
  if (type == DType::kFloat32) return reinterpret_cast<const uint32_t*>(data)[index];
  return reinterpret_cast<const uint8_t*>(data)[index];
}

FOOTHILL_DEVICE float FromBits(uint32_t bits, DType type) {
  if (type == DType::kFloat16) return ptx::FromFloat16(static_cast<uint16_t>(bits));
  if (type == DType::kBfloat16) return __uint_as_float(bits << 16);
  return type == DType::kFloat32 ? __uint_as_float(bits) : static_cast<float>(static_cast<int8_t>(bits));
}

FOOTHILL_DEVICE float LoadFloat(const std::byte* data, int64_t index, DType type) {
  return FromBits(LoadBits(data, index, type), type);
}

// For float16 and bfloat16.
FOOTHILL_DEVICE uint32_t PackAs(DType type, float low, float high) {
  return type == DType::kFloat16 ? ptx::Pack<DType::kFloat16>(low, high) : ptx::Pack<DType::kBfloat16>(low, high);
}

}  // namespace foothill::cuda
