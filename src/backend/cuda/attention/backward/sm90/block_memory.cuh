// The Hopper kernel's shared memory: all that passes from the loader to the workers.
#pragma once

#include "backend/cuda/attention/backward/sm90/arguments.h"
#include "backend/cuda/attention/backward/squares.cuh"
#include "backend/cuda/tile/ring.cuh"
#include "backend/cuda/tile/swizzled_tile.cuh"

namespace foothill::cuda::backward {

inline constexpr int kWorkerWarps = kTilePanels * kWarpgroupWarps;
static_assert(kTileRows == swizzle::kRows && kStoreRows == kWgmmaWarpRows);

// Above a visit's verdicts.
inline constexpr int kClosesTile = 1 << (kTilePanels * kSquareVerdictBits);

// NOLINTNEXTLINE(performance-enum-size): it fills a word of shared memory
enum TileKind : int32_t { kVisitedTile, kUnvisitedTile, kNoMoreTiles };

template <int kFeatures, bool kForKeys>
class HopperMemory {
 public:
  using Tile = SwizzledTile<kFeatures>;
  static constexpr int kStages = 3;
  using OwnRing = Ring<std::array<Tile, 2>, 1, kWorkerWarps>;
  using OtherRing = Ring<Tile, kStages, kWorkerWarps>;  // a panel of the first input, and then one of the second

  // Comes with a tile's own rows.
  struct Header {
    std::array<Panel, kTilePanels> panels;
    std::array<Facts<kForKeys>, kTilePanels> facts;
    TileKind kind;
  };

  // Comes with the other side's rows.
  struct Step {
    Facts<!kForKeys> facts;
    Visit visit;
  };

  static FOOTHILL_DEVICE HopperMemory& Get() { return *reinterpret_cast<HopperMemory*>(ptx::SharedMemory()); }

  FOOTHILL_DEVICE OwnRing own() { return {own_, own_barriers_}; }
  FOOTHILL_DEVICE OtherRing others() { return {others_, other_barriers_}; }
  FOOTHILL_DEVICE uint32_t outputs() { return ptx::SharedAddress(&outputs_); }
  FOOTHILL_DEVICE Step& step(unsigned turn) { return steps_[turn % kStages]; }
  // It is read after the own rows have been released, by when the loader may have begun on two more tiles.
  FOOTHILL_DEVICE Header& header(unsigned tile) { return headers_[tile % 4]; }

 private:
  OwnRing::Stages own_;
  OtherRing::Stages others_;
  Tile outputs_;
  OwnRing::Barriers own_barriers_;
  OtherRing::Barriers other_barriers_;
  std::array<Step, kStages> steps_;
  std::array<Header, 4> headers_;
};

}  // namespace foothill::cuda::backward
