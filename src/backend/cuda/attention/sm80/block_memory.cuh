// The attention kernel's shared memory. What a step seldom needs lives here, to leave the registers to the sums.
#pragma once

#include "backend/cuda/attention/masks.cuh"
#include "backend/cuda/attention/sm80/shared_tile.cuh"

namespace foothill::cuda {

template <DType kElement, const TileShape& kShape>
struct Variant {
  static constexpr DType kType = kElement;
  static constexpr int kRows = kShape.rows;
  static constexpr int kKeys = kShape.keys;
  static constexpr int kFeatures = kShape.features;
  static constexpr bool kGeneral = kShape.general;
  static constexpr int kWarpRows = kRows / kAttentionWarps;
  static constexpr int kStrips = kWarpRows / 8;  // of WarpSums
};

struct Row {
  float scale;
  float slope;
  KeyRange band;  // empty for a row that is no query
  int query;
  int head;
  int block_row;
};

FOOTHILL_DEVICE float WeightStep(const AttentionArguments& arguments, const Row& row) {
  return FactorAt(arguments.quantization.steps, row.head, 1.0F / 127);
}

FOOTHILL_DEVICE Row DescribeRow(const AttentionArguments& arguments, const QueryTile& tile, int index) {
  using Distance = PositionBias::Distance;
  const int heads = arguments.tiling.tile_heads;
  Row row{0, 0, {0, 0}, tile.first_query + index / heads, tile.first_head + index % heads, 0};
  if (index >= tile.queries * heads) return row;
  const auto& [row_scales, head_scales, soft_cap, position_bias, bias] = arguments.modifiers;
  row.scale = arguments.scale * FactorAt(row_scales, row.query, 1) * FactorAt(head_scales, row.head, 1);
  if (const Distance distance = position_bias.distance; distance != Distance::kNone) {
    row.slope = FactorAt(position_bias.slopes, row.head, 0) * (distance == Distance::kNegated ? -kLog2E : kLog2E);
  }
  row.band = BandOf(arguments.band, tile.sequence, row.query);
  row.block_row = row.query / static_cast<int>(arguments.blocks.queries);
  return row;
}

template <class V>
struct BlockMemory {
  // For each thread and strip, a bit for each of its columns of WarpSums.
  using ColumnBits = std::array<std::array<uint32_t, V::kStrips>, kAttentionThreads>;

  SharedTile<V::kRows, V::kFeatures> queries;  // and at the end the outputs
  SharedTile<V::kKeys, V::kFeatures> keys;
  SharedTile<V::kKeys, V::kFeatures> values;
  std::array<BiasStaging, kAttentionWarps> staging;
  std::array<Row, V::kRows> rows;
  ColumnBits visible_keys;
  ColumnBits poisoned;  // output features
  QueryTile tile;
  int64_t key_offset;  // of the sequence's first key and value
  int64_t value_offset;
  int first_value_feature;

  static FOOTHILL_DEVICE BlockMemory& Get() { return *reinterpret_cast<BlockMemory*>(ptx::SharedMemory()); }

  static FOOTHILL_DEVICE int FirstRow(int strip) { return Warp() * V::kWarpRows + 8 * strip; }
  FOOTHILL_DEVICE const Row& OwnRow(int strip) const { return rows[FirstRow(strip) + Lane() / 4]; }
};

template <class V>
using Scores = WarpSums<V::kStrips, V::kKeys>;

}  // namespace foothill::cuda
