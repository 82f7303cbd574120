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
  // Takes the modifiers, sinks, dropout, key counts, patterns, pages and splits. The plain shapes have no code for
  // them.
  bool full = false;
  int warps = 4;

  bool operator==(const TileShape&) const = default;
};

// 32 rows to a warp, so that each fragment of keys or values read from shared memory feeds four multiplications.
inline constexpr TileShape kShape64{128, 64, 64, false};
inline constexpr TileShape kShape128{128, 64, 128, false};
inline constexpr TileShape kShapeFull128{128, 64, 128, false, true};
// The sums of 16 rows take half of a warp's registers.
inline constexpr TileShape kShape256{64, 32, 256, false, true};
// Memory sets the rate, so each warp is a block of its own, and a multiprocessor has many loads under way.
inline constexpr TileShape kShapeDecode{16, 32, 128, false, true, 1};
inline constexpr TileShape kShapeGeneral{64, Quantization::kKeyRun, 128, true, true};
inline constexpr TileShape kShapeFloat{64, 32, 128, true, true};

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

  constexpr int64_t Blocks() const { return int64_t{tiles} * head_groups * value_slices; }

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

// With a count above 1, so many blocks share each tile's steps. Each leaves a record for each row that is a query: a
// RowTotal, and after the header the weighted sums.
struct Splits {
  static constexpr int kHeaderFloats = 4;

  float* data = nullptr;
  int count = 1;
  int rows = 0;   // of a tile that any sequence can fill
  int pitch = 0;  // floats in a record

  constexpr float* Record(int tile, int row, int split) const {
    return data + ((int64_t{tile} * rows + row) * count + split) * pitch;
  }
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
  Pages pages;

  BlockMask blocks;
  Band band;
  TokenMask mask;

  float scale;         // to powers of two
  bool plain;          // every score is a dot product times `scale`, which is positive
  bool bias_in_pairs;  // it has the input's type, and each even key's and the next fill an aligned word
  ScoreModifiers modifiers;
  Factors sinks;
  Dropout dropout;
  Quantization quantization;

  Tiling tiling;
  SequenceTable sequences;
  StepLists lists;
  Splits splits;
  const uint8_t* wanted_tiles;  // if not null, the general shape leaves out each tile whose byte is 0
};

// For a token mask: leaves its verdict on each step in the lists, ahead of any other launch.
cudaError_t LaunchTokenVerdicts(const AttentionArguments& arguments, cudaStream_t stream);
// Makes the lists, if there are any.
cudaError_t LaunchStepLists(const AttentionArguments& arguments, cudaStream_t stream);
// The sm_80 kernel.
cudaError_t LaunchPlainShape(const AttentionArguments& arguments, cudaStream_t stream);
cudaError_t LaunchFullShape(const AttentionArguments& arguments, cudaStream_t stream);
cudaError_t LaunchMerge(const AttentionArguments& arguments, cudaStream_t stream);

}  // namespace foothill::cuda
