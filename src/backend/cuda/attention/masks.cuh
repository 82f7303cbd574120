// What the block mask and the token mask do: to a whole step, and to each score.
#pragma once

#include "backend/cuda/attention/query_tile.cuh"
#include "backend/cuda/attention/score_rules.cuh"
#include "backend/cuda/tile/warp_sums.cuh"

namespace foothill::cuda {

// A mask's verdict on the scores of one tile and some keys, inside the band.
inline constexpr int kSomeVisible = 1;
inline constexpr int kSomeChanged = 2;

// The verdict of both masks on keys of one step, of which some lie in the tile's band; 0 if none is visible. The token
// mask's is that on the whole step, which LaunchTokenVerdicts has left in the tile's list.
FOOTHILL_DEVICE int Classify(const AttentionArguments& arguments, const QueryTile& tile, KeyRange keys) {
  int by_tokens = kSomeVisible;
  if (arguments.mask.present()) {
    by_tokens = arguments.lists.List(tile.list)[1 + keys.begin / arguments.tiling.shape.keys - tile.first_step];
  }
  int by_blocks = kSomeVisible;
  if (const BlockMask& blocks = arguments.blocks; blocks.present) {
    const auto height = static_cast<int>(blocks.queries);
    const auto width = static_cast<int>(blocks.keys);
    const int first_column = Greatest(keys.begin, tile.seen_by_any.begin) / width;
    const int last_column = (Least(keys.end, tile.seen_by_any.end) - 1) / width;
    by_blocks = 0;
    for (int row = tile.first_query / height; row <= (tile.first_query + tile.queries - 1) / height; ++row) {
      for (int column = first_column; column <= last_column; ++column) {
        by_blocks |= IsKept(blocks, tile.sequence_index, tile.first_head, row, column) ? kSomeVisible : kSomeChanged;
      }
    }
  }
  return (by_blocks & by_tokens & kSomeVisible) != 0 ? by_blocks | by_tokens : 0;
}

// A number for each score of one strip and kWarpSize keys. The pitch spreads its rows over the banks.
using BiasStaging = std::array<std::array<float, kWarpSize + 8>, 8>;

// Writes what both masks add to one key's scores in one strip. Neither is read outside the band. row_at(r), for r below
// 8, has the `band`, the `query` and the `block_row`.
template <class RowAt>
FOOTHILL_DEVICE void StageBiases(const AttentionArguments& arguments, int sequence, int head, const RowAt& row_at,
                                 int key, BiasStaging& staging) {
  const TokenMask& mask = arguments.mask;
  std::array<uint32_t, 8> bits{};  // all loaded before any is used, so that they travel together
  if (mask.present()) {
    const int64_t column = mask.Offset(sequence, head, 0, key);
    FOOTHILL_UNROLLED
    for (int row = 0; row < 8; ++row) {
      if (!row_at(row).band.Holds(key)) continue;
      bits[row] = LoadBits(mask.values.data, column + row_at(row).query * mask.values.token_stride, mask.type);
    }
  }
  FOOTHILL_UNROLLED
  for (int row = 0; row < 8; ++row) staging[row][Lane()] = MaskBias(mask, bits[row]);
  if (!arguments.blocks.present) return;
  const int column = key / static_cast<int>(arguments.blocks.keys);
  FOOTHILL_ROLLED
  for (int row = 0; row < 8; ++row) {
    if (row_at(row).band.Holds(key) && !IsKept(arguments.blocks, sequence, head, row_at(row).block_row, column)) {
      staging[row][Lane()] = -kInfinity;
    }
  }
}

// Lanes read neighbouring keys, whatever the masks' types and strides, and hand them over in shared memory.
// stage(strip, column) calls StageBiases for the key of that column.
template <int kStrips, int kKeys, class Stage>
FOOTHILL_DEVICE void AddBiases(WarpSums<kStrips, kKeys>& scores, const BiasStaging& staging, const Stage& stage) {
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
        // A choice and not a sum, so that a hidden key's NaN goes with it.
        const float bias = biases[scores.ColumnStep(index)];
        float& score = scores.At(piece / kParts, piece % kParts * kPerPart + index);
        score = bias == -kInfinity ? bias : score + bias;
      }
    }
    __syncwarp();
  }
}

}  // namespace foothill::cuda
