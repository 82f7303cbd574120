// The Hopper kernel's shared memory: all that passes from the loader to the workers.
#pragma once

#include "backend/cuda/attention/masks.cuh"
#include "backend/cuda/attention/sm90/arguments.h"
#include "backend/cuda/attention/verdicts.cuh"
#include "backend/cuda/tile/ring.cuh"
#include "backend/cuda/tile/swizzled_tile.cuh"

namespace foothill::cuda::sm90 {

inline constexpr int kWorkerWarps = kGroups * kWarpgroupWarps;
inline constexpr int kKeyStages = 2;
inline constexpr int kValueStages = 2;
static_assert(kTileRows == swizzle::kRows && kStepKeys == swizzle::kRows && kStoreRows == kWgmmaWarpRows);

// Comes with the keys of its turn. The values of that turn are those of the step before.
struct Step {
  // Above the two warpgroups' verdicts.
  static constexpr int kCut = 1 << (kGroups * kVerdictBits);  // by the band, or by the end of the keys
  static constexpr int kOpensTile = kCut << 1;
  static constexpr int kEndsStream = kCut << 2;  // it opens a tile that is not there, so that the last is stored

  int flags;
  std::array<int, 2> first_keys;
};

template <int kFeatures>
class BlockMemory {
 public:
  using Tile = SwizzledTile<kFeatures>;
  using QueryRing = Ring<Tile, 1, kWorkerWarps>;
  using KeyRing = Ring<Tile, kKeyStages, kWorkerWarps>;
  using ValueRing = Ring<Tile, kValueStages, kWorkerWarps>;

  static FOOTHILL_DEVICE BlockMemory& Get() { return *reinterpret_cast<BlockMemory*>(ptx::SharedMemory()); }

  FOOTHILL_DEVICE QueryRing queries() { return {queries_, query_barriers_}; }
  FOOTHILL_DEVICE KeyRing keys() { return {keys_, key_barriers_}; }
  FOOTHILL_DEVICE ValueRing values() { return {values_, value_barriers_}; }
  FOOTHILL_DEVICE uint32_t outputs() { return ptx::SharedAddress(&outputs_); }
  FOOTHILL_DEVICE BiasStaging& biases(int warp) { return biases_[warp]; }
  // For the full kernel. Each warp describes its own when a tile opens.
  FOOTHILL_DEVICE Row* rows(int warp) { return &rows_[warp * kWgmmaWarpRows]; }

  // A step is still read after its keys have been released.
  FOOTHILL_DEVICE Step& step(unsigned turn) { return steps_[turn % (2 * kKeyStages)]; }
  // Comes with the queries. A tile is stored after the next has opened, by when the loader may have sent a third.
  FOOTHILL_DEVICE TileHeader& header(unsigned tile) { return headers_[tile % 4]; }

 private:
  QueryRing::Stages queries_;
  KeyRing::Stages keys_;
  ValueRing::Stages values_;
  Tile outputs_;
  QueryRing::Barriers query_barriers_;
  KeyRing::Barriers key_barriers_;
  ValueRing::Barriers value_barriers_;
  std::array<Step, 2 * kKeyStages> steps_;
  std::array<TileHeader, 4> headers_;
  std::array<BiasStaging, kWorkerWarps> biases_;
  std::array<Row, kTileRows> rows_;
};

}  // namespace foothill::cuda::sm90
