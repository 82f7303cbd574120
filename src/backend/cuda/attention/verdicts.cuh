// What the block mask and the token mask do to a whole step.
#pragma once

#include "backend/cuda/attention/query_tile.cuh"
#include "backend/cuda/attention/score_rules.cuh"

namespace foothill::cuda {

// A mask's verdict on the scores of one tile and some keys, inside the band.
inline constexpr int kSomeVisible = 1;
inline constexpr int kSomeChanged = 2;

// On those of the keys that lie in one block.
FOOTHILL_DEVICE int ClassifyBlock(const BlockMask& blocks, const QueryTile& tile, int row, int column, KeyRange keys) {
  const auto width = static_cast<int>(blocks.keys);
  const int shown = ShownKeys(blocks, tile.sequence_index, tile.first_head, row, column);
  if (shown <= Greatest(keys.begin - column * width, 0)) return kSomeChanged;
  const bool whole = shown >= Least(keys.end - column * width, width) &&
                     PatternOf(blocks, tile.sequence_index, tile.first_head, row, column) == nullptr;
  return whole ? kSomeVisible : kSomeVisible | kSomeChanged;
}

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
    const KeyRange seen{Greatest(keys.begin, tile.seen_by_any.begin), Least(keys.end, tile.seen_by_any.end)};
    by_blocks = 0;
    for (int row = tile.first_query / height; row <= (tile.first_query + tile.queries - 1) / height; ++row) {
      for (int column = seen.begin / width; column <= (seen.end - 1) / width; ++column) {
        by_blocks |= ClassifyBlock(blocks, tile, row, column, seen);
      }
    }
  }
  return (by_blocks & by_tokens & kSomeVisible) != 0 ? by_blocks | by_tokens : 0;
}

}  // namespace foothill::cuda
