// Which queries a tile has, and which keys they may see.
#pragma once

#include "backend/cuda/attention/arguments.h"
#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {

struct KeyRange {
  int begin;
  int end;

  constexpr bool Holds(int key) const { return key >= begin && key < end; }
};

struct QueryTile {
  TiledSequence sequence;
  int sequence_index;
  int first_head;
  int first_query;
  int queries;  // none in a tile of padding alone
  int written;
  KeyRange seen_by_any;  // as far as the band goes
  KeyRange seen_by_all;
  int first_step;  // these steps cover seen_by_any
  int steps;
  int list;
};

FOOTHILL_DEVICE int DiagonalOf(const Band& band, const TiledSequence& sequence, int query) {
  return band.bottom_right ? query + (sequence.keys - sequence.queries) : query;
}

FOOTHILL_DEVICE KeyRange BandOf(const Band& band, const TiledSequence& sequence, int query) {
  const int64_t diagonal = DiagonalOf(band, sequence, query);
  const auto clamp = [&](int64_t key) {
    return static_cast<int>(Least<int64_t>(Greatest<int64_t>(key, 0), sequence.keys));
  };
  return {clamp(diagonal - band.before), clamp(diagonal + band.after + 1)};
}

FOOTHILL_DEVICE int FindSequence(const SequenceTable& table, int tile_index) {
  if (table.entries == nullptr) return tile_index / table.each.first_tile;
  int low = 0;
  for (int high = table.count; high - low > 1;) {
    const int middle = (low + high) / 2;
    (table.entries[middle].first_tile <= tile_index ? low : high) = middle;
  }
  return low;
}

// Tiles are numbered by sequence, then by group of heads, so that neighbours share keys in the cache. Within those
// they go from the last query to the first, which starts a causal problem's longest rows first.
FOOTHILL_DEVICE QueryTile LocateTile(const AttentionArguments& arguments, int index, int head_groups) {
  const Tiling& tiling = arguments.tiling;
  QueryTile tile;
  tile.sequence_index = FindSequence(arguments.sequences, index / head_groups);
  tile.sequence = arguments.sequences.At(tile.sequence_index);
  const TiledSequence& sequence = tile.sequence;
  const bool has_spare_tiles = tile.sequence_index == arguments.sequences.count - 1;
  const int tiles = has_spare_tiles ? tiling.tiles - sequence.first_tile : tiling.TilesFor(sequence.written);
  const int within = index - sequence.first_tile * head_groups;
  tile.first_head = within / tiles * tiling.tile_heads;
  tile.list = arguments.lists.head_groups == 1 ? sequence.first_tile + within % tiles : index;

  const int place = tiles - 1 - within % tiles;
  const int in_run = place % tiling.tiles_per_run * tiling.tile_queries;
  tile.first_query = place / tiling.tiles_per_run * tiling.run_queries + in_run;
  const int room = Least(tiling.tile_queries, tiling.run_queries - in_run);
  tile.written = Greatest(Least(room, sequence.written - tile.first_query), 0);
  tile.queries = Greatest(Least(tile.written, sequence.queries - tile.first_query), 0);

  const KeyRange first = BandOf(arguments.band, sequence, tile.first_query);
  const KeyRange last = BandOf(arguments.band, sequence, tile.first_query + tile.queries - 1);
  tile.seen_by_any = {first.begin, last.end};
  tile.seen_by_all = {last.begin, first.end};
  tile.first_step = first.begin / tiling.shape.keys;
  const bool sees_keys = tile.queries > 0 && first.begin < last.end;
  tile.steps = sees_keys ? (last.end - 1) / tiling.shape.keys + 1 - tile.first_step : 0;
  return tile;
}

}  // namespace foothill::cuda
