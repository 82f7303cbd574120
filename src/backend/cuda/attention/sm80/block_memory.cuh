// The attention kernel's shared memory. What a step seldom needs lives here, to leave the registers to the sums.
#pragma once

#include "backend/cuda/attention/masks.cuh"
#include "backend/cuda/attention/sm80/float_tile.cuh"
#include "backend/cuda/attention/sm80/shared_tile.cuh"

namespace foothill::cuda {

template <DType kElement, const TileShape& kShape>
struct Variant {
  static constexpr DType kType = kElement;
  static constexpr bool kFloat = kType == DType::kFloat32;
  static constexpr int kRows = kShape.rows;
  static constexpr int kKeys = kShape.keys;
  static constexpr int kFeatures = kShape.features;
  static constexpr bool kGeneral = kShape.general;
  static constexpr bool kFull = kShape.full;
  static constexpr int kWarps = kShape.warps;
  static constexpr int kThreads = kWarps * kWarpSize;
  static constexpr int kWarpRows = kRows / kWarps;
  static constexpr int kStrips = kWarpRows / 8;  // of WarpSums

  // Either is right. With the other, nvcc 13.0 spills at head size 128.
  using ThreadIndex = std::conditional_t<kFull, int, unsigned>;
  template <int kTileRows>
  using Tile = std::conditional_t<kFloat, FloatTile<kTileRows, kFeatures, kThreads>,
                                  SharedTile<kTileRows, kFeatures, kThreads, ThreadIndex>>;
};

FOOTHILL_DEVICE float WeightStep(const AttentionArguments& arguments, const Row& row) {
  return FactorAt(arguments.quantization.steps, row.head, 1.0F / 127);
}

template <bool kFull>
FOOTHILL_DEVICE Row DescribeRow(const AttentionArguments& arguments, const QueryTile& tile, int index) {
  const int heads = arguments.tiling.tile_heads;
  const int query = tile.first_query + index / heads;
  Row row{{0, 0}, query, tile.first_head + index % heads, query / static_cast<int>(arguments.blocks.queries)};
  if (index / heads >= tile.queries) return row;
  row.band = BandOf(arguments.band, tile.sequence, query);
  if (kFull) AddModifiers(arguments, tile.sequence_index, DiagonalOf(arguments.band, tile.sequence, query), row);
  return row;
}

template <class V>
struct BlockMemory {
  // A bit for each of a thread's columns of WarpSums.
  using FeatureBits = std::conditional_t<(V::kFeatures > 128), uint64_t, uint32_t>;
  template <class Bits>
  using ByThreadAndStrip = std::array<std::array<Bits, V::kStrips>, V::kThreads>;
  // Where each key of a step starts, for this step and the next. The plain kernels have no pages, and need none.
  using TokenOffsets = std::array<std::array<int64_t, V::kFull ? V::kKeys : 1>, 2>;

  V::template Tile<V::kRows> queries;  // and at the end the outputs
  V::template Tile<V::kKeys> keys;
  V::template Tile<V::kKeys> values;
  std::array<BiasStaging, V::kWarps> staging;
  std::array<Row, V::kRows> rows;
  ByThreadAndStrip<uint32_t> visible_keys;
  ByThreadAndStrip<FeatureBits> poisoned;  // output features
  TokenOffsets key_offsets;
  TokenOffsets value_offsets;
  QueryTile tile;          // with only this block's steps
  const int32_t* entries;  // of those steps, if there are lists
  int64_t key_offset;      // of the sequence's first key and value, or of their head in page 0
  int64_t value_offset;
  int first_value_feature;

  static FOOTHILL_DEVICE BlockMemory& Get() { return *reinterpret_cast<BlockMemory*>(ptx::SharedMemory()); }

  static FOOTHILL_DEVICE int FirstRow(int strip) { return Warp() * V::kWarpRows + 8 * strip; }
  static FOOTHILL_DEVICE int OwnPlace(int strip) { return FirstRow(strip) + Lane() / 4; }

  FOOTHILL_DEVICE int64_t RowOffset(const HeadsView& view, int place, int feature) const {
    const Row& row = rows[place];
    return view.Offset(tile.sequence_index, row.head, tile.sequence.first_query + row.query) +
           feature * view.feature_stride;
  }

  // Those from this block's first on.
  FOOTHILL_DEVICE int ValueFeatures(const AttentionArguments& arguments) const {
    return arguments.value_size - (V::kGeneral ? first_value_feature : 0);
  }
};

template <class V>
using Scores = WarpSums<V::kStrips, V::kKeys>;

template <class V>
using Sums = WarpSums<V::kStrips, V::kFeatures>;

}  // namespace foothill::cuda
