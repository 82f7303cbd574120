// A tile in the layout of swizzle.h, and its ways in and out: the copy engine, a warp's registers, and wgmma.
#pragma once

#include "backend/cuda/tile/ptx_sm90.cuh"
#include "backend/cuda/tile/swizzle.h"
#include "backend/cuda/tile/token_map.h"
#include "backend/cuda/tile/warp_sums.cuh"

namespace foothill::cuda {

inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kWarpgroupThreads = kWarpgroupWarps * kWarpSize;
inline constexpr int kWgmmaWarpRows = 16;

struct TokenRun {
  int sequence;
  int head;
  int first;
  int count;  // from 0 to the rows of the map's window
};

// A warp's rows by kColumns, as left operands.
template <int kColumns>
using Fragments = std::array<ptx::Fragment, kColumns / 16>;

// Only the bytes: the functions take the tile's address in shared memory.
template <int kFeatures>
struct alignas(swizzle::kAlignment) SwizzledTile {
  std::array<uint16_t, swizzle::kRows * kFeatures> features;

  // For one lane. Starts to fill kWindow rows from `row` with the run, and with zeros after it.
  template <int kWindow>
  static FOOTHILL_DEVICE void Load(uint32_t tile, int row, const TokenMap& from, TokenRun run, uint64_t& barrier) {
    FOOTHILL_UNROLLED
    for (int feature = 0; feature < kFeatures; feature += swizzle::kBoxFeatures) {
      ptx::LoadBox(tile + BoxOffset(row, feature), from.map, Locate<kWindow>(from, run, feature), barrier);
    }
  }

  // For a warp: its rows from `row`. The copy engine may then refill them.
  static FOOTHILL_DEVICE void Read(uint32_t tile, int row, Fragments<kFeatures>& fragments) {
    FOOTHILL_UNROLLED
    for (int slice = 0; slice < kFeatures / 16; ++slice) {
      fragments[slice] = ptx::LoadMatricesAt(tile + LaneOffset(row, slice));
    }
    ptx::FenceAsyncProxy();
    __syncwarp();
  }

  // For a warp: sends fragment_of(slice) to the run, by way of its own rows from `row`, so that no barrier joins the
  // warps. FinishStores must follow the last.
  template <class FragmentOf>
  static FOOTHILL_DEVICE void Store(uint32_t tile, int row, const TokenMap& to, TokenRun run,
                                    const FragmentOf& fragment_of) {
    if (ptx::Elected()) ptx::WaitForStoresToRead();
    __syncwarp();
    FOOTHILL_UNROLLED
    for (int slice = 0; slice < kFeatures / 16; ++slice) {
      ptx::StoreMatricesAt(tile + LaneOffset(row, slice), fragment_of(slice));
    }
    ptx::FenceAsyncProxy();
    __syncwarp();
    if (!ptx::Elected()) return;
    FOOTHILL_UNROLLED
    for (int feature = 0; feature < kFeatures; feature += swizzle::kBoxFeatures) {
      ptx::StoreBox(tile + BoxOffset(row, feature), to.map, Locate<kWgmmaWarpRows>(to, run, feature));
    }
    ptx::CommitStores();
  }

  static FOOTHILL_DEVICE void FinishStores() {
    if (ptx::Elected()) ptx::WaitForStoresToRead();
  }

  // For a warpgroup: starts sums = left * transpose(tile). With fewer than all its rows, `tile` may be FromRow.
  template <DType kType, int kRows>
  static FOOTHILL_DEVICE void StartDots(WarpSums<2, kRows>& sums, const Fragments<kFeatures>& left, uint32_t tile) {
    ptx::FenceProducts();
    StartProducts<kType, swizzle::Depth::kAlongFeatures>(sums.tiles[0], left, tile);
  }

  // The same, where the left operand is 64 rows of another tile.
  template <DType kType>
  static FOOTHILL_DEVICE void StartDots(WarpSums<2, 64>& sums, uint32_t left, uint32_t tile) {
    constexpr swizzle::Depth kDepth = swizzle::Depth::kAlongFeatures;
    const uint64_t rows = swizzle::Describe(left, kDepth);
    const uint64_t columns = swizzle::Describe(tile, kDepth);
    ptx::FenceProducts();
    FOOTHILL_UNROLLED
    for (int slice = 0; slice < kFeatures / 16; ++slice) {
      const uint64_t offset = swizzle::SliceOffset(slice, kDepth);
      ptx::StartSharedProduct<kType>(sums.tiles[0], rows + offset, columns + offset, slice > 0);
    }
  }

  // For a row that is a multiple of 8.
  static FOOTHILL_DEVICE uint32_t FromRow(uint32_t tile, int row) { return tile + BoxOffset(row, 0); }

  // For a warpgroup: starts sums += left * tile.
  template <DType kType, size_t kSlices>
  static FOOTHILL_DEVICE void StartSums(WarpSums<2, kFeatures>& sums, const std::array<ptx::Fragment, kSlices>& left,
                                        uint32_t tile) {
    ptx::FenceProducts();
    StartProducts<kType, swizzle::Depth::kAlongRows>(sums.tiles[0], left, tile);
  }

 private:
  // For a row that is a multiple of 8.
  static FOOTHILL_DEVICE uint32_t BoxOffset(int row, int feature) {
    return row * swizzle::kRowBytes + swizzle::ChunkOffset(0, feature / 8);
  }

  // This lane's row of the four matrices in a 16x16 square, in a form that leaves the compiler one offset to hold.
  static FOOTHILL_DEVICE uint32_t LaneOffset(int row, int slice) {
    const uint32_t first = row * swizzle::kRowBytes + swizzle::ChunkOffset(Lane() % 16, Lane() / 16);
    return (first ^ swizzle::ChunkOffset(0, 2 * slice % 8)) + swizzle::ChunkOffset(0, 2 * slice / 8 * 8);
  }

  template <int kWindow>
  static FOOTHILL_DEVICE ptx::Coordinates Locate(const TokenMap& map, TokenRun run, int feature) {
    return {feature, kWindow - run.count, run.first + run.count, run.head * map.head_step,
            run.sequence * map.sequence_step};
  }

  template <DType kType, swizzle::Depth kDepth, class Sums, size_t kSlices>
  static FOOTHILL_DEVICE void StartProducts(Sums& sums, const std::array<ptx::Fragment, kSlices>& left, uint32_t tile) {
    constexpr bool kOverRows = kDepth == swizzle::Depth::kAlongRows;
    const uint64_t descriptor = swizzle::Describe(tile, kDepth);
    FOOTHILL_UNROLLED
    for (int slice = 0; slice < int{kSlices}; ++slice) {
      ptx::StartProduct<kType, kOverRows>(sums, left[slice], descriptor + swizzle::SliceOffset(slice, kDepth),
                                          kOverRows || slice > 0);
    }
  }
};

}  // namespace foothill::cuda
