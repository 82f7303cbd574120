// Reading a matmul's tensors in runs of eight, whatever their types and strides.
#pragma once

#include "backend/cuda/matmul/kernels.h"
#include "backend/cuda/tile/runs.cuh"

namespace foothill::cuda {

FOOTHILL_DEVICE int64_t StartOf(const Lines& lines, int64_t line) {
  // 32-bit division is several times faster.
  auto rest = static_cast<uint32_t>(line);
  int64_t start = lines.first;
  for (int axis = lines.axes - 1; axis > 0; --axis) {
    start += rest % lines.counts[axis] * lines.strides[axis];
    rest /= lines.counts[axis];
  }
  return start + rest * lines.strides[0];
}

FOOTHILL_DEVICE float FromNibble(uint32_t bits) { return static_cast<float>(static_cast<int32_t>(bits << 28) >> 28); }

FOOTHILL_DEVICE float LoadElement(const Lines& lines, int64_t index) {
  if (lines.type != DType::kInt4) return LoadFloat(lines.data, index, lines.type);
  return FromNibble(LoadBits(lines.data, index / 2, DType::kUint8) >> index % 2 * 4);
}

// Of the line at `start`, up to eight elements from `first` on, and zeros after `count` of them.
FOOTHILL_DEVICE Floats LoadRun(const Lines& lines, int64_t start, int64_t first, int64_t count) {
  const int64_t index = start + first * lines.stride;
  const bool dense = lines.stride == 1 && count >= 8;
  if (dense && (IsHalf(lines.type) || lines.type == DType::kFloat32))
    return LoadFloats(lines.data, index, lines.type, 8);
  Floats run{};
  if (dense && lines.type == DType::kInt8) {
    const auto bytes = Run<int8_t, 8>::Load(reinterpret_cast<const int8_t*>(lines.data) + index, 8);
    FOOTHILL_UNROLLED
    for (int place = 0; place < 8; ++place) run.elements[place] = bytes.elements[place];
  } else if (dense && index % 2 == 0) {
    const auto pairs = Run<uint8_t, 4>::Load(reinterpret_cast<const uint8_t*>(lines.data) + index / 2, 4);
    FOOTHILL_UNROLLED
    for (int place = 0; place < 8; ++place)
      run.elements[place] = FromNibble(pairs.elements[place / 2] >> place % 2 * 4);
  } else {
    // Rolled, since this is rare and inlined often. The selects keep the run in registers.
    FOOTHILL_ROLLED
    for (int taken = 0; taken < Least<int64_t>(count, 8); ++taken) {
      const float value = LoadElement(lines, index + taken * lines.stride);
      FOOTHILL_UNROLLED
      for (int place = 0; place < 8; ++place) run.elements[place] = place == taken ? value : run.elements[place];
    }
  }
  return run;
}

// The same with a side's scales, where `first` is a multiple of 8. What lies past the line's end is finite if they are.
FOOTHILL_DEVICE Floats LoadScaled(const Side& side, int64_t line, int64_t start, int64_t first) {
  const int64_t count = side.values.length - first;
  Floats run = LoadRun(side.values, start, first, count);
  if (side.scale.data == nullptr) return run;
  const uint32_t group = static_cast<uint32_t>(side.along_depth ? first : line) / side.group;
  const auto load = [&](const Lines& lines) {
    if (!side.along_depth) return LoadRun(lines, group * lines.strides[0], first, count);
    const float value = LoadFloat(lines.data, line * lines.strides[0] + group * lines.stride, lines.type);
    return Floats{{value, value, value, value, value, value, value, value}};
  };
  const Floats scale = load(side.scale);
  const Floats offset = side.offset.data != nullptr ? load(side.offset) : Floats{};
  FOOTHILL_UNROLLED
  for (int place = 0; place < 8; ++place)
    run.elements[place] = (run.elements[place] + offset.elements[place]) * scale.elements[place];
  return run;
}

}  // namespace foothill::cuda
