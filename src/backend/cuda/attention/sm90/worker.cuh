// One of the eight warps that multiply. A turn multiplies its own keys and the values of the step before, also across
// the border between two tiles, so a short tile costs no ramp.
#pragma once

#include "backend/cuda/attention/sm90/hiding.cuh"
#include "backend/cuda/attention/step_rules.cuh"

namespace foothill::cuda::sm90 {

template <DType kType, int kFeatures, bool kFull>
class Worker {
 public:
  FOOTHILL_DEVICE Worker(const Arguments& arguments, int warp) : arguments_(arguments), warp_(warp) {}

  FOOTHILL_DEVICE void Run() {
    if (group() == 1) PassTensorCores();
    bool has_weights = false;
    for (turn_ = 0;; ++turn_) {
      memory_.keys().WaitFull(turn_);
      const int flags = WarpUniform(memory_.step(turn_).flags);
      if ((flags & Step::kOpensTile) != 0) TakeQueries(flags);
      memory_.values().WaitFull(turn_);

      const bool visible = (Verdict(flags) & kSomeVisible) != 0;
      ptx::Pin(queries_);
      ptx::Pin(weights_);
      ptx::Pin(sums_.tiles);
      ptx::SyncNamed(kFirstNamedBarrier + group(), kWorkerThreads);
      if (visible && has_weights) {
        Turn<true, true>(flags);
      } else if (visible) {
        Turn<true, false>(flags);
      } else if (has_weights) {
        Turn<false, true>(flags);
      } else {
        Turn<false, false>(flags);
      }
      if ((flags & Step::kEndsStream) != 0) break;
      has_weights = visible;
    }
    Tile::FinishStores();
  }

 private:
  using Tile = SwizzledTile<kFeatures>;
  using Sums = WarpSums<2, kFeatures>;
  static constexpr int kFirstNamedBarrier = 1;
  static constexpr int kWorkerThreads = kWorkerWarps * kWarpSize;

  FOOTHILL_DEVICE int group() const { return warp_ / kWarpgroupWarps; }
  FOOTHILL_DEVICE int first_row() const { return warp_ * kWgmmaWarpRows; }
  FOOTHILL_DEVICE int Verdict(int flags) const { return flags >> (group() * kVerdictBits); }

  // The warpgroups start their products in turn, so that one's run beside the other's exponentials.
  FOOTHILL_DEVICE void PassTensorCores() const { ptx::ArriveNamed(kFirstNamedBarrier + 1 - group(), kWorkerThreads); }

  FOOTHILL_DEVICE void TakeQueries(int flags) {
    if ((flags & Step::kEndsStream) == 0) {
      memory_.queries().WaitFull(tiles_);
      if (kFull && Lane() < kWgmmaWarpRows) {
        memory_.rows(warp_)[Lane()] = DescribeRow(arguments_.attention, memory_.header(tiles_), first_row() + Lane());
      }
      Tile::Read(memory_.queries().Address(tiles_), first_row(), queries_);
      memory_.queries().Release(tiles_);
    }
    ++tiles_;
  }

  // Each case is compiled apart: ptxas serialises products that are started under a condition.
  template <bool kScores, bool kValues>
  FOOTHILL_DEVICE void Turn(int flags) {
    if constexpr (kScores) {
      Tile::template StartDots<kType>(scores_, queries_, memory_.keys().Address(turn_));
      ptx::CommitProducts();
    }
    if constexpr (kValues) {
      Tile::template StartSums<kType>(sums_, weights_, memory_.values().Address(turn_));
      ptx::CommitProducts();
    }
    if ((flags & Step::kEndsStream) == 0 || group() == 0) PassTensorCores();
    if constexpr (kScores) {
      ptx::WaitForProducts<kValues ? 1 : 0>();
      ptx::Pin(scores_.tiles);
    }
    memory_.keys().Release(turn_);

    const Softmax so_far = softmax_;
    if ((flags & Step::kOpensTile) != 0) softmax_ = {};
    PerStrip factors{};
    const bool moved = kScores && Weigh<kValues>(flags, factors);

    // The wait stands in both branches. In one basic block with the exponentials, ptxas moves it above them.
    if ((flags & Step::kOpensTile) != 0) {
      FinishValues<kValues>();
      if (tiles_ > 1) Store(memory_.header(tiles_ - 2), so_far);
      sums_ = {};
      ptx::Pin(sums_.tiles);  // or the zeros get registers of their own, above the store, and spill
    } else {
      FinishValues<kValues>();
      if (moved) sums_.ForEach([&](float& sum, int strip, int /*index*/) { sum *= factors[strip]; });
    }
    FOOTHILL_UNROLLED
    for (int slice = 0; kScores && slice < kStepKeys / 16; ++slice) weights_[slice] = scores_.Packed<kType>(0, slice);
  }

  FOOTHILL_DEVICE StepRules<2, kStepKeys, 2> Rules() {
    return {arguments_.attention, memory_.rows(warp_), memory_.step(turn_).first_keys, scores_};
  }

  // Returns what Softmax::MoveOrigins does.
  template <bool kValues>
  FOOTHILL_DEVICE bool Weigh(int flags, PerStrip& factors) {
    const TileHeader& tile = memory_.header(tiles_ - 1);
    const bool masked = (Verdict(flags) & kSomeChanged) != 0;
    float scale = arguments_.attention.scale;
    if constexpr (kFull) {
      if (masked || !arguments_.attention.plain) {
        // The modifiers need the registers of the last weights. The other warpgroup keeps the tensor cores busy.
        if (kFeatures > 64) WaitForValues<kValues>();
        Rules().template Modify<kType, /*kCapIsSmall=*/true>(tile.sequence, tile.keys, masked, memory_.biases(warp_));
        scale = 1;
      }
    } else if (masked) {
      scores_.ForEach([&](float& score, int /*strip*/, int /*index*/) { score *= scale; });
      scale = 1;
      ApplyMasks(arguments_.attention, tile, memory_.step(turn_), first_row(), memory_.biases(warp_), scores_);
    }
    if ((flags & Step::kCut) != 0) HideOutsideBand(tile, memory_.step(turn_), first_row(), scores_);
    const bool moved = softmax_.MoveOrigins(scores_, scale, factors);
    softmax_.Weigh(scores_, scale);
    if (kFull) softmax_.FinishSumming();
    if (kFull && arguments_.attention.dropout.present()) Rules().Drop();
    ptx::Pin(scores_.tiles);
    return moved;
  }

  template <bool kValues>
  FOOTHILL_DEVICE void WaitForValues() {
    if constexpr (kValues) {
      ptx::WaitForProducts<0>();
      ptx::Pin(sums_.tiles);
    }
  }

  template <bool kValues>
  FOOTHILL_DEVICE void FinishValues() {
    WaitForValues<kValues>();
    memory_.values().Release(turn_);
  }

  FOOTHILL_DEVICE void Store(const TileHeader& tile, const Softmax& softmax) {
    const int rows = WarpUniform(Least(tile.written - first_row(), kWgmmaWarpRows));
    if (rows <= 0) return;
    std::array<RowEnd, 2> ends;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < 2; ++strip) {
      const int row = first_row() + 8 * strip + Lane() / 4;
      ends[strip] = EndRow<kFull>(arguments_.attention, tile.head, row < tile.queries, softmax.Total(strip));
      if (Lane() % 4 != 0 || row >= tile.written) continue;
      StoreLse(arguments_.attention.lse, tile.sequence, tile.head, tile.query_token + row, ends[strip].lse);
    }

    // A hidden key has weight 0, and 0 times NaN or infinity is NaN. Such a value spoils its feature in every row.
    float zero = 0;
    sums_.ForEach([&](float& sum, int strip, int /*index*/) {
      if (strip == 0) zero = fmaf(sum, 0, zero);
      sum = ends[strip].empty ? 0 : sum * ends[strip].factor;
    });
    if (zero != 0) arguments_.schedule.spoilt_tiles[kGroups * tile.index + 1 - group()] = 1;

    Tile::Store(memory_.outputs(), first_row(), arguments_.output,
                {tile.sequence, tile.head, tile.query_token + first_row(), rows},
                [&](int slice) { return sums_.template Packed<kType>(0, slice); });
  }

  const Arguments& arguments_;
  BlockMemory<kFeatures>& memory_ = BlockMemory<kFeatures>::Get();
  const int warp_;
  unsigned turn_ = 0;
  unsigned tiles_ = 0;  // opened so far
  // The queries stay in registers: the first product then reads a third less shared memory, and the next tile's can
  // be loaded early.
  Fragments<kFeatures> queries_{};
  Fragments<kStepKeys> weights_{};
  Scores scores_{};
  Sums sums_{};
  Softmax softmax_;
};

}  // namespace foothill::cuda::sm90
