// What the band and the masks do to a warp's scores, on the few steps that they touch.
#pragma once

#include "backend/cuda/attention/sm90/block_memory.cuh"
#include "backend/cuda/attention/sm90/softmax.cuh"

namespace foothill::cuda::sm90 {

FOOTHILL_DEVICE KeyRange BandOfRow(const TileHeader& tile, int row) {
  return {tile.band_begin + row, Least(tile.band_end + row, tile.keys)};
}

FOOTHILL_DEVICE Row DescribeRow(const AttentionArguments& attention, const TileHeader& tile, int place) {
  const int query = tile.first_query + place;
  Row row{{0, 0}, query, tile.head, query / static_cast<int>(attention.blocks.queries)};
  if (place >= tile.queries) return row;
  row.band = BandOfRow(tile, place);
  AddModifiers(attention, tile.sequence, tile.diagonal + place, row);
  return row;
}

FOOTHILL_DEVICE void HideOutsideBand(const TileHeader& tile, const Step& step, int first_row, Scores& scores) {
  constexpr int kPerHalf = Scores::kPerLane / 2;
  FOOTHILL_UNROLLED
  for (int strip = 0; strip < 2; ++strip) {
    const KeyRange band = BandOfRow(tile, first_row + 8 * strip + Lane() / 4);
    FOOTHILL_UNROLLED
    for (int half = 0; half < 2; ++half) {
      const int own_key = step.first_keys[half] + Scores::FirstColumn();
      const KeyRange columns{band.begin - own_key, band.end - own_key};
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerHalf; ++index) {
        float& score = scores.At(strip, half * kPerHalf + index);
        score = columns.Holds(Scores::ColumnStep(index)) ? score : -kInfinity;
      }
    }
  }
}

// For the plain kernel. The scores are in powers of two.
FOOTHILL_DEVICE void ApplyMasks(const AttentionArguments& attention, const TileHeader& tile, const Step& step,
                                int first_row, BiasStaging& staging, Scores& scores) {
  struct MaskRow {
    KeyRange band;
    int query;
    int block_row;
  };
  const int block_row = (tile.first_query + first_row) / static_cast<int>(attention.blocks.queries);
  AddStaged(scores, staging, [&](int strip, int column) {
    const auto row_at = [&](int in_strip) {
      const int row = first_row + 8 * strip + in_strip;
      return MaskRow{row < tile.queries ? BandOfRow(tile, row) : KeyRange{0, 0}, tile.first_query + row, block_row};
    };
    const int key = step.first_keys[column / kHalfKeys] + column % kHalfKeys;
    StagePlainMasks(attention, tile.sequence, tile.head, row_at, key, staging);
  });
}

}  // namespace foothill::cuda::sm90
