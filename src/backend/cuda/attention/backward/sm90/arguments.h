// One pass as the Hopper kernel takes it. Its tile is two neighbouring panels, one for each warpgroup.
#pragma once

#include "backend/cuda/attention/backward/arguments.h"
#include "backend/cuda/tile/token_map.h"

namespace foothill::cuda::backward {

inline constexpr int kMostHopperFeatures = 128;
inline constexpr int kTileRows = kTilePanels * kPanelRows;
inline constexpr int kStoreRows = 16;  // a warp's

struct HopperArguments {
  std::array<TokenMap, 2> own;     // with a window of kTileRows
  std::array<TokenMap, 2> others;  // kPanelRows
  std::array<TokenMap, 2> grads;   // kStoreRows
  Arguments grad;
};

// A block stays on its multiprocessor until no tile is left.
cudaError_t LaunchHopperPass(const HopperArguments& arguments, bool for_keys, int blocks, cudaStream_t stream);

}  // namespace foothill::cuda::backward
