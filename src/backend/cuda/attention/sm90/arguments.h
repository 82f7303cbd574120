// An attention problem as the Hopper kernel takes it.
//
// Its tile is two neighbouring tiles of kShapeGeneral with one head, one for each warpgroup. Its step is two halves of
// 64 keys, which need not be neighbours, so that blocks of 64 keys fill whole steps too.
#pragma once

#include "backend/cuda/attention/arguments.h"
#include "backend/cuda/tile/token_map.h"

namespace foothill::cuda::sm90 {

inline constexpr int kGroups = 2;
inline constexpr int kGroupRows = kShapeGeneral.rows;
inline constexpr int kTileRows = kGroups * kGroupRows;
inline constexpr int kStepKeys = 128;
inline constexpr int kHalfKeys = kStepKeys / 2;
inline constexpr int kStoreRows = 16;  // a warp's

// Half a step: its first key, plus the masks' verdict for each warpgroup in two bits. The halves of a step are visible
// to the same warpgroups, unless one is kNoHalf.
inline constexpr int kVerdictBits = 2;
inline constexpr int32_t kNoHalf = kLongestSequence + 1;

// All that the kernel needs to know of a tile, so that it never divides or searches.
struct alignas(8) TileHeader {
  int32_t index;
  int32_t steps;       // at least one, which may be visible to neither warpgroup
  int32_t first_half;  // where there are no masks, the others follow it with the same verdicts
  int32_t sequence;
  int32_t head;
  int32_t key_head;
  int32_t first_query;  // a position in the sequence
  int32_t query_token;  // the same as an index into the tensors
  int32_t queries;
  int32_t written;
  int32_t key_token;  // of the sequence's first key
  int32_t keys;
  int32_t band_begin;  // row r sees the keys from band_begin + r to before band_end + r
  int32_t band_end;
  int32_t diagonal;  // of the band, at row 0
};

// For each tile its header, and then the halves of its steps, if there are masks.
struct TileRecords {
  static constexpr int kHeaderWords = sizeof(TileHeader) / sizeof(int32_t);
  static constexpr int kLineWords = 32;  // a warp reads this many at a time

  int32_t* data;
  int words;  // of each, in whole lines
  int count;

  constexpr int32_t* Record(int tile) const { return data + int64_t{tile} * words; }
};

struct Schedule {
  TileRecords records;
  int32_t* tiles_taken;   // beyond the first of each block
  uint8_t* spoilt_tiles;  // for each tile of kShapeGeneral, whether any of its sums was not finite
};

struct Arguments {
  TokenMap query;   // with a window of kTileRows
  TokenMap key;     // kHalfKeys
  TokenMap value;   // kHalfKeys
  TokenMap output;  // kStoreRows
  AttentionArguments attention;
  Schedule schedule;
};

// Writes the records, and clears the rest. It follows LaunchTokenVerdicts.
cudaError_t LaunchSchedule(const AttentionArguments& attention, const Schedule& schedule, cudaStream_t stream);

// A block stays on its multiprocessor until no tile is left. `full` is as in TileShape.
cudaError_t LaunchAttention(const Arguments& arguments, bool full, int blocks, cudaStream_t stream);

}  // namespace foothill::cuda::sm90
