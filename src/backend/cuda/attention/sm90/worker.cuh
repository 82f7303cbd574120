// One of the eight warps that multiply. A turn multiplies its own keys and the values of the step before, also across
// the border between two tiles, so a short tile costs no ramp.
#pragma once

#include "backend/cuda/attention/sm90/hiding.cuh"

namespace foothill::cuda::sm90 {

template <DType kType, int kFeatures>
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
    const bool moved = kScores && Weigh(flags, factors);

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

  // Returns what Softmax::MoveOrigins does.
  FOOTHILL_DEVICE bool Weigh(int flags, PerStrip& factors) {
    const TileHeader& tile = memory_.header(tiles_ - 1);
    float scale = arguments_.attention.scale;
    if ((Verdict(flags) & kSomeChanged) != 0) {
      scores_.ForEach([&](float& score, int /*strip*/, int /*index*/) { score *= scale; });
      scale = 1;
      ApplyMasks(arguments_.attention, tile, memory_.step(turn_), first_row(), memory_.biases(warp_), scores_);
    }
    if ((flags & Step::kCut) != 0) HideOutsideBand(tile, memory_.step(turn_), first_row(), scores_);
    const bool moved = softmax_.MoveOrigins(scores_, scale, factors);
    softmax_.Weigh(scores_, scale);
    ptx::Pin(scores_.tiles);
    return moved;
  }

  template <bool kValues>
  FOOTHILL_DEVICE void FinishValues() {
    if constexpr (kValues) {
      ptx::WaitForProducts<0>();
      ptx::Pin(sums_.tiles);
    }
    memory_.values().Release(turn_);
  }

  FOOTHILL_DEVICE void Store(const TileHeader& tile, const Softmax& softmax) {
    const int rows = WarpUniform(Least(tile.written - first_row(), kWgmmaWarpRows));
    if (rows <= 0) return;
    const HeadsView& lse = arguments_.attention.lse;
    PerStrip factors;
    std::array<bool, 2> empty;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < 2; ++strip) {
      const int row = first_row() + 8 * strip + Lane() / 4;
      const float total = softmax.Total(strip);
      empty[strip] = total == 0 || row >= tile.queries;  // steps that hide nothing weigh the rows of padding too
      factors[strip] = __fdividef(1, total);
      if (lse.data == nullptr || Lane() % 4 != 0 || row >= tile.written) continue;
      reinterpret_cast<float*>(lse.data)[lse.Offset(tile.sequence, tile.head, tile.query_token + row)] =
          empty[strip] ? -kInfinity : softmax.Lse(strip, total);
    }

    // A hidden key has weight 0, and 0 times NaN or infinity is NaN. Such a value spoils its feature in every row.
    float zero = 0;
    sums_.ForEach([&](float& sum, int strip, int /*index*/) {
      if (strip == 0) zero = fmaf(sum, 0, zero);
      sum = empty[strip] ? 0 : sum * factors[strip];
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
