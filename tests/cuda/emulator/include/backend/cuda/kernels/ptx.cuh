// Stands in for src/backend/cuda/kernels/ptx.cuh. Memory is touched here, where the sanitizers see it.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <limits>

#include "emulator/matrices.h"

namespace foothill::cuda::ptx {

template <class T>
T ReadAligned(const void* from) {
  if (reinterpret_cast<uintptr_t>(from) % sizeof(T) != 0) emulator::Misuse("a 16-byte access is not aligned");
  return *static_cast<const T*>(from);
}

inline float FlushToZero(float value) { return std::abs(value) < std::numeric_limits<float>::min() ? 0 : value; }

inline std::byte* SharedMemory() { return emulator::shared_memory; }

inline void CopyAsync(void* to, const void* from, bool real) {
  const volatile auto first_byte = ReadAligned<emulator::Sixteen>(to)[0];
  static_cast<void>(first_byte);
  emulator::StartCopy(to, real ? ReadAligned<emulator::Sixteen>(from) : emulator::Sixteen{});
}

inline void WaitForCopies() { emulator::FinishCopies(); }

inline std::array<uint32_t, 4> LoadMatrices(const void* row) {
  return emulator::LoadMatrices(ReadAligned<std::array<uint16_t, 8>>(row), false);
}

inline std::array<uint32_t, 4> LoadMatricesTransposed(const void* row) {
  return emulator::LoadMatrices(ReadAligned<std::array<uint16_t, 8>>(row), true);
}

template <DType kType>
void Mma(std::array<float, 4>& c, const std::array<uint32_t, 4>& a, uint32_t b0, uint32_t b1) {
  emulator::Mma(kType, c, a, {b0, b1});
}

template <DType kType>
uint32_t Pack(float low, float high) {
  return emulator::Narrow(low, kType) | uint32_t{emulator::Narrow(high, kType)} << 16;
}

inline float FromFloat16(uint16_t bits) { return emulator::Widen(bits, DType::kFloat16); }
inline float Exp2(float power) { return FlushToZero(std::exp2(power)); }
inline float Sqrt(float square) { return std::sqrt(FlushToZero(square)); }

}  // namespace foothill::cuda::ptx
