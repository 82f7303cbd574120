// What the masks and the bias add to each score. Lanes read neighbouring keys, whatever the types and strides, and hand
// the results over in shared memory.
//
// The Stage functions work on one key's scores in one strip, and read nothing outside the band. row_at(r), for r below
// 8, has the `band`, the `query` and the `block_row`.
#pragma once

#include "backend/cuda/attention/rows.cuh"
#include "backend/cuda/tile/warp_sums.cuh"

namespace foothill::cuda {

// A number for each score of one strip and kWarpSize keys. The pitch spreads its rows over the banks.
using BiasStaging = std::array<std::array<float, kWarpSize + 8>, 8>;

// Fills this lane's column. The others come after it.
template <class RowAt>
FOOTHILL_DEVICE void StageTokenMask(const TokenMask& mask, bool read, int sequence, int head, const RowAt& row_at,
                                    int key, BiasStaging& staging) {
  std::array<uint32_t, 8> bits{};  // all loaded before any is used, so that they travel together
  if (read) {
    const int64_t column = mask.Offset(sequence, head, 0, key);
    FOOTHILL_UNROLLED
    for (int row = 0; row < 8; ++row) {
      if (!row_at(row).band.Holds(key)) continue;
      bits[row] = LoadBits(mask.values.data, column + row_at(row).query * mask.values.token_stride, mask.type);
    }
  }
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) staging[row][Lane()] = read ? MaskBias(mask, bits[row]) : 0;
}

// For the plain kernels: the token mask, and a block mask with no key counts or patterns.
template <class RowAt>
FOOTHILL_DEVICE void StagePlainMasks(const AttentionArguments& arguments, int sequence, int head, const RowAt& row_at,
                                     int key, BiasStaging& staging) {
  StageTokenMask(arguments.mask, arguments.mask.present(), sequence, head, row_at, key, staging);
  if (!arguments.blocks.present) return;
  const int column = key / static_cast<int>(arguments.blocks.keys);
  FOOTHILL_ROLLED
  for (int row = 0; row < 8; ++row) {
    if (row_at(row).band.Holds(key) && !IsKept(arguments.blocks, sequence, head, row_at(row).block_row, column)) {
      staging[row][Lane()] = -kInfinity;
    }
  }
}

// Unlike the masks, the bias may differ between the heads of a tile.
FOOTHILL_DEVICE void StageBias(const TokenMask& bias, int sequence, const Row* rows, int key, BiasStaging& staging) {
  const HeadsView& view = bias.values;
  const int64_t column = view.Offset(sequence, 0, 0) + key * view.feature_stride;
  std::array<uint32_t, 8> bits{};
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) {
    if (!rows[row].band.Holds(key)) continue;
    bits[row] = LoadBits(view.data, column + view.Offset(0, rows[row].head, rows[row].query), bias.type);
  }
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) {
    float& staged = staging[row][Lane()];
    staged = WithBias(InPowersOfTwo(FromBits(bits[row], bias.type)), staged);
  }
}

// The block mask, with its key counts and patterns. A strip seldom crosses a row of blocks, and then needs one block.
FOOTHILL_DEVICE void StageBlocks(const BlockMask& blocks, int sequence, const Row* rows, int key,
                                 BiasStaging& staging) {
  const Row& first = rows[0];
  if (first.block_row != rows[7].block_row) {
    FOOTHILL_ROLLED
    for (int row = 0; row < 8; ++row) {
      if (rows[row].band.Holds(key) && !BlocksShow(blocks, sequence, first.head, rows[row].query, key)) {
        staging[row][Lane()] = -kInfinity;
      }
    }
    return;
  }
  unsigned in_band = 0;
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) in_band |= rows[row].band.Holds(key) ? 1U << row : 0;
  if (in_band == 0) return;
  const auto width = static_cast<int>(blocks.keys);
  const int column = key / width;
  unsigned shown = key % width < ShownKeys(blocks, sequence, first.head, first.block_row, column) ? in_band : 0;
  if (const std::byte* pattern = PatternOf(blocks, sequence, first.head, first.block_row, column)) {
    const int first_query = first.block_row * static_cast<int>(blocks.queries);
    FOOTHILL_UNROLLED
    for (int row = 0; row < 8; ++row) {
      if (pattern[int64_t{rows[row].query - first_query} * width + key % width] == std::byte{0}) shown &= ~(1U << row);
    }
  }
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) {
    if ((shown >> row & 1) == 0) staging[row][Lane()] = -kInfinity;
  }
}

// stage(strip, column) stages the key of that column.
template <int kStrips, int kKeys, class Stage>
FOOTHILL_DEVICE void AddStaged(WarpSums<kStrips, kKeys>& scores, const BiasStaging& staging, const Stage& stage) {
  constexpr int kParts = kKeys / kWarpSize;
  constexpr int kPerPart = WarpSums<kStrips, kKeys>::kPerLane / kParts;
  FOOTHILL_ROLLED
  for (int staged = 0; staged < kStrips * kParts; ++staged) {
    stage(staged / kParts, staged % kParts * kWarpSize + Lane());
    __syncwarp();
    const float* const biases = &staging[Lane() / 4][scores.FirstColumn()];
    FOOTHILL_UNROLLED
    for (int piece = 0; piece < kStrips * kParts; ++piece) {
      if (piece != staged) continue;  // registers take only constant indices
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerPart; ++index) {
        float& score = scores.At(piece / kParts, piece % kParts * kPerPart + index);
        score = WithBias(score, biases[scores.ColumnStep(index)]);
      }
    }
    __syncwarp();
  }
}

}  // namespace foothill::cuda
