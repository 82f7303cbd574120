// One step's scores for a warp's rows, and what the masks and ALiBi do to them.
#pragma once

#include "backend/cuda/attention/sm80/block_memory.cuh"

namespace foothill::cuda {

// Adds the products of the features in shared memory, of which only `features` can differ from zero.
template <class V>
FOOTHILL_DEVICE void AddProducts(const BlockMemory<V>& memory, int features, Scores<V>& scores) {
  FOOTHILL_UNROLLED
  for (int column = 0; column < V::kFeatures / 16; ++column) {
    if (V::kGeneral && 16 * column >= features) break;
    std::array<Fragment, V::kStrips / 2> queries;
    FOOTHILL_UNROLLED
    for (int m = 0; m < V::kStrips / 2; ++m) queries[m] = memory.queries.AsRows(memory.FirstRow(2 * m), column);
    FOOTHILL_UNROLLED
    for (int n = 0; n < V::kKeys / 16; ++n) {
      const Fragment keys = memory.keys.AsColumns(16 * n, column);
      FOOTHILL_UNROLLED
      for (int m = 0; m < V::kStrips / 2; ++m) {
        ptx::Mma<V::kType>(scores.tiles[m][2 * n], queries[m], keys[0], keys[1]);
        ptx::Mma<V::kType>(scores.tiles[m][2 * n + 1], queries[m], keys[2], keys[3]);
      }
    }
  }
}

// Scales each row by its own factor, adds ALiBi, and hides what lies outside the band or past the last key.
template <class V>
FOOTHILL_DEVICE void ApplyRowRules(const AttentionArguments& arguments, const BlockMemory<V>& memory, int first_key,
                                   Scores<V>& scores) {
  const bool root = arguments.modifiers.position_bias.distance == PositionBias::Distance::kSqrt;
  const int own_key = first_key + scores.FirstColumn();
  FOOTHILL_UNROLLED
  for (int strip = 0; strip < V::kStrips; ++strip) {
    const Row& row = memory.OwnRow(strip);
    const auto into_band = static_cast<unsigned>(own_key - row.band.begin);  // wraps round before the band
    const auto width = static_cast<unsigned>(Greatest(row.band.end - row.band.begin, 0));
    const auto own_distance = static_cast<float>(row.query - own_key);
    FOOTHILL_UNROLLED
    for (int index = 0; index < Scores<V>::kPerLane; ++index) {
      const int step = scores.ColumnStep(index);
      // The root of a negative distance is NaN, but the band then hides that key.
      const float distance = own_distance - static_cast<float>(step);
      const float score = scores.At(strip, index) * row.scale + row.slope * (root ? ptx::Sqrt(distance) : distance);
      scores.At(strip, index) = into_band + step < width ? score : -kInfinity;
    }
  }
}

template <class V>
FOOTHILL_DEVICE void ApplyMasks(const AttentionArguments& arguments, BlockMemory<V>& memory, int first_key,
                                Scores<V>& scores) {
  AddBiases(scores, memory.staging[Warp()], [&](int strip, int column) {
    const Row* const rows = &memory.rows[memory.FirstRow(strip)];
    StageBiases(
        arguments, memory.tile.sequence_index, memory.tile.first_head, [&](int row) -> const Row& { return rows[row]; },
        first_key + column, memory.staging[Warp()]);
  });
}

}  // namespace foothill::cuda
