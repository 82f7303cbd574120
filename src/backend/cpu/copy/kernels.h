// The entry points of strided.cc. Each copies a block of two axes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/cpu/simd/targets.h"
#include "core/strided_copy.h"

namespace foothill::cpu {

// The vector width that every target can shuffle bytes within.
inline constexpr int64_t kShuffleBytes = 16;

// An output of this size would not stay in the cache beside its input, so its long runs are written past it.
inline constexpr int64_t kStreamedBytes = 16 << 20;
inline constexpr int64_t kShortestStreamedRun = 512;

// How to collect 16 consecutive bytes of the output from a few loads. This one recipe covers reversals, steps, picking
// or reordering channels, and interleaving planes.
struct ByteShuffle {
  struct Load {
    int64_t offset;                            // from the source of the first column
    std::array<uint8_t, kShuffleBytes> picks;  // for each output byte, a byte of this load, or 0x80 for none
  };

  // A column is `cell.count` elements, which are neighbours in the output and fill at most 16 bytes. None if that takes
  // too many loads. No load reaches past the lowest or the highest byte that it needs.
  static std::optional<ByteShuffle> For(int64_t element_bytes, const CopyAxis& cell, int64_t column_stride);

  std::array<int64_t, kShuffleBytes> sources;  // of each output byte
  std::array<Load, 8> loads;
  int64_t load_count = 0;
};

// Columns are neighbours in the output, so `columns.to_stride` is the size of one.
struct CopyBlock {
  std::byte* to;
  const std::byte* from;
  CopyAxis rows;  // here `to_stride` may be negative
  CopyAxis columns;
  bool streams;  // write past the caches; every column is aligned to its size
};

// All null on a target without vectors.
struct CopyKernels {
  // Columns are neighbours in the input too. A row has at least 16 bytes.
  void (*runs)(const CopyBlock& block);
  void (*shuffled)(const CopyBlock& block, const ByteShuffle& shuffle);
  // Rows are neighbours in the input. Both axes span at least 16 bytes.
  void (*transposed)(const CopyBlock& block);
  // A thread calls this after streaming, before it lets others know.
  void (*flush)();
};

FOOTHILL_FLOAT_TARGETS(FOOTHILL_DECLARE_KERNEL, extern const CopyKernels kCopyKernels)

inline const CopyKernels& ActiveCopyKernels() {
  constexpr std::array kOfTarget = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, kCopyKernels)};
  return *kOfTarget[VectorTarget().index];
}

}  // namespace foothill::cpu
