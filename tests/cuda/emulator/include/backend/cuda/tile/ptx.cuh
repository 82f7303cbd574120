// Stands in for src/backend/cuda/tile/ptx.cuh. Memory is touched here, where the sanitizers see it.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <limits>

#include "emulator/matrices.h"

namespace foothill::cuda::ptx {

using Fragment = std::array<uint32_t, 4>;

template <class T>
T ReadAligned(const void* from) {
  if (reinterpret_cast<uintptr_t>(from) % sizeof(T) != 0) emulator::Misuse("a 16-byte access is not aligned");
  return *static_cast<const T*>(from);
}

inline float FlushToZero(float value) { return std::abs(value) < std::numeric_limits<float>::min() ? 0 : value; }

inline std::byte* SharedMemory() { return emulator::shared_memory; }

inline uint32_t SharedAddress(const void* pointer) { return static_cast<const std::byte*>(pointer) - SharedMemory(); }

inline void CopyAsync(void* to, const void* from, bool real) {
  const volatile auto first_byte = ReadAligned<emulator::Sixteen>(to)[0];
  static_cast<void>(first_byte);
  emulator::StartCopy(to, real ? ReadAligned<emulator::Sixteen>(from) : emulator::Sixteen{});
}

inline void WaitForCopies() { emulator::FinishCopies(); }

inline Fragment LoadMatrices(const void* row) {
  return emulator::LoadMatrices(ReadAligned<std::array<uint16_t, 8>>(row), false);
}

inline Fragment LoadMatricesTransposed(const void* row) {
  return emulator::LoadMatrices(ReadAligned<std::array<uint16_t, 8>>(row), true);
}

template <DType kType>
void Mma(std::array<float, 4>& c, const Fragment& a, uint32_t b0, uint32_t b1) {
  emulator::Mma(kType, c, a, {b0, b1});
}

template <DType kType>
uint32_t Pack(float low, float high) {
  return emulator::Narrow(low, kType) | uint32_t{emulator::Narrow(high, kType)} << 16;
}

inline float FromFloat16(uint16_t bits) { return emulator::Widen(bits, DType::kFloat16); }
inline float Exp2(float power) { return FlushToZero(std::exp2(power)); }
inline float Log2(float number) { return std::log2(FlushToZero(number)); }
inline float Sqrt(float square) { return std::sqrt(FlushToZero(square)); }

}  // namespace foothill::cuda::ptx
