// Elementwise kernels give each thread a run of neighbouring elements, which is one access if it is whole and aligned.
#pragma once

#include <algorithm>

#include "backend/cuda/tile/bias_rows.h"
#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {

inline constexpr int kRunThreads = 256;

template <class T, int kLength>
struct alignas(std::min<size_t>(sizeof(T) * kLength, 16)) Run {
  std::array<T, kLength> elements;

  // The first `count` elements, or all.
  static FOOTHILL_DEVICE Run Load(const T* from, int64_t count) {
    if (count >= kLength && IsAligned(from)) return *reinterpret_cast<const Run*>(from);
    Run run;
    FOOTHILL_UNROLLED
    for (int index = 0; index < kLength; ++index) run.elements[index] = index < count ? from[index] : T{};
    return run;
  }

  FOOTHILL_DEVICE void Store(T* to, int64_t count, int64_t stride = 1) const {
    if (count >= kLength && stride == 1 && IsAligned(to)) {
      *reinterpret_cast<Run*>(to) = *this;
      return;
    }
    FOOTHILL_UNROLLED
    for (int index = 0; index < kLength; ++index) {
      if (index < count) to[index * stride] = elements[index];
    }
  }

  static FOOTHILL_DEVICE bool IsAligned(const T* at) { return reinterpret_cast<uintptr_t>(at) % alignof(Run) == 0; }
};

template <int kLength>
constexpr int64_t RunsIn(int64_t columns) {
  return (columns + kLength - 1) / kLength;
}

// A thread for each run, up to many times what any GPU holds.
template <int kLength>
Grid GridForRuns(int64_t rows, int64_t columns) {
  return {std::min<int64_t>((rows * RunsIn<kLength>(columns) + kRunThreads - 1) / kRunThreads, 1 << 20), kRunThreads};
}

// Calls visit(row, first column) for this thread's runs.
template <int kLength, class Visit>
FOOTHILL_DEVICE void ForEachRun(int64_t rows, int64_t columns, const Visit& visit) {
  const int64_t per_row = RunsIn<kLength>(columns);
  for (int64_t run = int64_t{Block()} * kRunThreads + Thread(); run < rows * per_row;
       run += int64_t{gridDim.x} * kRunThreads) {
    visit(run / per_row, run % per_row * kLength);
  }
}

// Runs of float32, float16 or bfloat16, as float32.
using Floats = Run<float, 8>;

FOOTHILL_DEVICE Floats LoadFloats(const std::byte* data, int64_t offset, DType type, int64_t count) {
  if (type == DType::kFloat32) return Floats::Load(reinterpret_cast<const float*>(data) + offset, count);
  const auto halves = Run<uint16_t, 8>::Load(reinterpret_cast<const uint16_t*>(data) + offset, count);
  Floats floats;
  FOOTHILL_UNROLLED
  for (int index = 0; index < 8; ++index) floats.elements[index] = FromBits(halves.elements[index], type);
  return floats;
}

FOOTHILL_DEVICE void StoreFloats(const Floats& floats, std::byte* data, int64_t offset, DType type, int64_t count,
                                 int64_t stride = 1) {
  if (type == DType::kFloat32) {
    floats.Store(reinterpret_cast<float*>(data) + offset, count, stride);
    return;
  }
  Run<uint16_t, 8> halves;
  FOOTHILL_UNROLLED
  for (int index = 0; index < 8; index += 2) {
    const uint32_t pair = PackAs(type, floats.elements[index], floats.elements[index + 1]);
    halves.elements[index] = static_cast<uint16_t>(pair);
    halves.elements[index + 1] = static_cast<uint16_t>(pair >> 16);
  }
  halves.Store(reinterpret_cast<uint16_t*>(data) + offset, count, stride);
}

FOOTHILL_DEVICE void AddBias(Floats& floats, const BiasRows& bias, int64_t batch, int64_t column, int64_t count) {
  if (bias.data == nullptr) return;
  FOOTHILL_UNROLLED
  for (int index = 0; index < 8; ++index) {
    const int64_t offset = batch * bias.batch_stride + (column + index) * bias.column_stride;
    if (index < count) floats.elements[index] += LoadFloat(bias.data, offset, bias.type);
  }
}

}  // namespace foothill::cuda
