// An attention problem as the kernels take it: plain data, cut into tiles.
//
// A tile is one block's work: consecutive queries of consecutive heads that share a key head and the masks. Its row r
// is query r / tile_heads of head r % tile_heads. It takes the keys a step at a time.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "core/problems/attention.h"

namespace foothill::cuda {

struct TileShape {
  int rows;
  int keys;      // of a step
  int features;  // that shared memory holds at a time
  // Takes any head size, any strides and int8. Scores sum over slices of `features`, and each slice of the values
  // has a block of its own.
  bool general;

  bool operator==(const TileShape&) const = default;
};

// 32 rows to a warp, so that each fragment of keys or values read from shared memory feeds four multiplications.
inline constexpr TileShape kShape64{128, 64, 64, false};
inline constexpr TileShape kShape128{128, 64, 128, false};
inline constexpr TileShape kShapeGeneral{64, Quantization::kKeyRun, 128, true};

// Sixteen bytes of 16-bit features: the unit of loads and stores.
inline constexpr int kChunkFeatures = 8;

struct TiledSequence {
  int64_t first_query;
  int64_t first_key;
  int32_t queries;
  int32_t keys;
  int32_t written;     // queries and padding
  int32_t first_tile;  // counted for one group of heads
};

struct Tiling {
  TileShape shape;
  int tile_heads;
  int tile_queries;
  int run_queries;  // no tile crosses a multiple of this, so that it can keep to one row of the block mask
  int tiles_per_run;
  int head_groups;
  int value_slices;
  int tiles;   // for one group of heads
  int paired;  // 1 if each sequence has an even number of tiles, the last of which may be empty; otherwise 0

  constexpr int TilesFor(int queries) const {
    const int used = queries / run_queries * tiles_per_run + (queries % run_queries + tile_queries - 1) / tile_queries;
    return used + (used & paired);
  }
};

struct SequenceTable {
  int count;
  const TiledSequence* entries;  // null if sequence b is `each` with its three starts multiplied by b
  TiledSequence each;

  constexpr TiledSequence At(int index) const {
    if (entries != nullptr) return entries[index];
    return {each.first_query * index, each.first_key * index, each.queries, each.keys, each.written,
            each.first_tile * index};
  }
};

// The steps that the masks leave to each tile: a count, then that many entries of 2 * step + (1 if a mask hides or
// changes some of its scores). Without masks there are none.
struct StepLists {
  int32_t* data;
  int head_groups;  // 1 where all heads share the masks
  int capacity;     // entries in a list

  constexpr int32_t* List(int index) const { return data + int64_t{index} * (capacity + 1); }
};

struct Operand {
  HeadsView view;
  bool chunked;  // each chunk of features is contiguous and aligned to its size
};

struct AttentionArguments {
  DType input_type;
  DType output_type;
  int group;  // query heads to a key head
  int key_size;
  int value_size;
  Operand query;
  Operand key;
  Operand value;
  Operand output;
  HeadsView lse;

  BlockMask blocks;
  Band band;
  TokenMask mask;

  float scale;  // to powers of two
  bool plain;   // every score is a dot product times `scale`, which is positive
  ScoreModifiers modifiers;
  Quantization quantization;

  Tiling tiling;
  SequenceTable sequences;
  StepLists lists;
  const uint8_t* wanted_tiles;  // if not null, the general shape leaves out each tile whose byte is 0
};

// For a token mask: leaves its verdict on each step in the lists, ahead of any other launch.
cudaError_t LaunchTokenVerdicts(const AttentionArguments& arguments, cudaStream_t stream);
// Makes the lists, if there are any.
cudaError_t LaunchStepLists(const AttentionArguments& arguments, cudaStream_t stream);
// The lists, and then the sm_80 kernel.
cudaError_t LaunchAttention(const AttentionArguments& arguments, cudaStream_t stream);

}  // namespace foothill::cuda
