// One of the eight warps that multiply. A warpgroup's exponentials run beside its own second dots, and the rest of its
// arithmetic beside the other warpgroup's products.
#pragma once

#include "backend/cuda/attention/backward/score_grads.cuh"
#include "backend/cuda/attention/backward/sm90/block_memory.cuh"

namespace foothill::cuda::backward {

template <DType kType, int kFeatures, bool kForKeys>
class HopperWorker {
 public:
  FOOTHILL_DEVICE HopperWorker(const HopperArguments& arguments, int warp) : arguments_(arguments), warp_(warp) {}

  FOOTHILL_DEVICE void Run() {
    for (;; ++tile_) {
      memory_.own().WaitFull(tile_);
      const int kind = WarpUniform(memory_.header(tile_).kind);
      if (kind == kNoMoreTiles) break;
      if constexpr (kHoldsOwn) {
        FOOTHILL_UNROLLED
        for (int input = 0; input < 2; ++input) Tile::Read(OwnAddress(input), warp_ * kWarpRows, held_[input]);
      }
      if (kHoldsOwn || kind == kUnvisitedTile) memory_.own().Release(tile_);
      sums_ = {};
      for (bool closed = kind == kUnvisitedTile; !closed; ++turn_) closed = TakeTurn();
      Store();
    }
    Tile::FinishStores();
  }

 private:
  using Memory = HopperMemory<kFeatures, kForKeys>;
  using Tile = Memory::Tile;
  using Rules = ScoreGrads<kForKeys, kPanelRows>;
  static constexpr int kGrads = kForKeys ? 2 : 1;
  // In registers, where there is room. The dots then read half as much shared memory, which would be their limit.
  static constexpr bool kHoldsOwn = kGrads * kFeatures <= 128;
  static constexpr int kBadRowsBarrier = 1;

  FOOTHILL_DEVICE int group() const { return warp_ / kWarpgroupWarps; }
  FOOTHILL_DEVICE int first_row() const { return warp_ % kWarpgroupWarps * kWarpRows; }  // in the panel
  FOOTHILL_DEVICE const Panel& panel() const { return memory_.header(tile_).panels[group()]; }
  FOOTHILL_DEVICE uint32_t OwnAddress(int input) const { return memory_.own().Address(tile_) + input * sizeof(Tile); }
  FOOTHILL_DEVICE uint32_t OtherAddress(int input) const {
    return Tile::FromRow(memory_.others().Address(turn_), input * kPanelRows);
  }

  FOOTHILL_DEVICE const QueryFacts& query_facts() const {
    if constexpr (kForKeys) {
      return memory_.step(turn_).facts;
    } else {
      return memory_.header(tile_).facts[group()];
    }
  }

  // Returns whether it was the tile's last.
  FOOTHILL_DEVICE bool TakeTurn() {
    memory_.others().WaitFull(turn_);
    const auto& step = memory_.step(turn_);
    const int verdicts = WarpUniform(step.visit.verdicts);
    const bool closes = (verdicts & kClosesTile) != 0;
    if (__any_sync(kAllLanes, step.facts.bad_rows != 0 ? 1 : 0) != 0) ReplaceBadRows(step.facts.bad_rows);
    if (const int verdict = verdicts >> (group() * kSquareVerdictBits); (verdict & kSquareVisible) != 0) {
      Rules rules(arguments_.grad, {panel(), first_row(), step.visit}, query_facts(), verdict);
      Add(rules, closes);
    } else if (!kHoldsOwn && closes) {
      memory_.own().Release(tile_);
    }
    memory_.others().Release(turn_);
    return closes;
  }

  // For all the workers. Each warp has eight of the rows, and each half of it one input.
  FOOTHILL_DEVICE void ReplaceBadRows(uint64_t bad_rows) {
    const uint32_t first = BadRowFilling<kForKeys>(0);
    const uint32_t second = BadRowFilling<kForKeys>(1);
    FOOTHILL_ROLLED
    for (int row = 8 * warp_; row < 8 * (warp_ + 1); ++row) {
      if ((bad_rows >> row & 1) == 0) continue;
      const uint32_t chunk = swizzle::ChunkOffset(row, Lane() % (kFeatures / kChunkFeatures));
      ptx::StoreMatricesAt(OtherAddress(Lane() / 16) + chunk, {first, first, second, second});
    }
    ptx::FenceAsyncProxy();
    ptx::SyncThreads(kBadRowsBarrier, kWorkerWarps * kWarpSize);
  }

  FOOTHILL_DEVICE void StartDots(int input, Rules::Sums& dots) {
    if constexpr (kHoldsOwn) {
      Tile::template StartDots<kType>(dots, held_[input], OtherAddress(input));
    } else {
      Tile::template StartDots<kType>(dots, Tile::FromRow(OwnAddress(input), group() * kPanelRows),
                                      OtherAddress(input));
    }
    ptx::CommitProducts();
  }

  FOOTHILL_DEVICE void FinishDots(Rules::Sums& grads, bool closes) {
    ptx::WaitForProducts<0>();
    ptx::Pin(grads.tiles);
    if (!kHoldsOwn && closes) memory_.own().Release(tile_);
  }

  FOOTHILL_DEVICE void Add(Rules& rules, bool closes) {
    typename Rules::Sums weights;
    typename Rules::Sums grads;
    StartDots(0, weights);
    StartDots(1, grads);
    ptx::WaitForProducts<1>();
    ptx::Pin(weights.tiles);
    if (arguments_.grad.plain) rules.WeighPlain(weights);
    ptx::Pin(weights.tiles);
    FinishDots(grads, closes);
    if (arguments_.grad.plain) {
      rules.DifferentiatePlain(weights, grads);
    } else {
      rules.template ApplyModified<Derivative::kFast>(weights, grads);
    }
    rules.Hide(weights, grads);

    std::array<Fragments<kPanelRows>, kGrads> factors;
    FOOTHILL_UNROLLED
    for (int grad = 0; grad < kGrads; ++grad) {
      FOOTHILL_UNROLLED
      for (int slice = 0; slice < kPanelRows / 16; ++slice) {
        factors[grad][slice] = (grad == 0 ? grads : weights).template Packed<kType>(0, slice);
      }
      ptx::Pin(factors[grad]);
      ptx::Pin(sums_[grad].tiles);
    }
    FOOTHILL_UNROLLED
    for (int grad = 0; grad < kGrads; ++grad) {
      Tile::template StartSums<kType>(sums_[grad], factors[grad], OtherAddress(grad));
    }
    ptx::CommitProducts();
    ptx::WaitForProducts<0>();
    FOOTHILL_UNROLLED
    for (int grad = 0; grad < kGrads; ++grad) ptx::Pin(sums_[grad].tiles);
  }

  FOOTHILL_DEVICE void Store() {
    const Panel& own = panel();
    const int rows = WarpUniform(Least(own.written - first_row(), kWarpRows));
    if (rows <= 0) return;
    FOOTHILL_UNROLLED
    for (int grad = 0; grad < kGrads; ++grad) {
      FinishSums(own, first_row(), grad == 0 ? arguments_.grad.scale : 1, sums_[grad]);
      Tile::Store(memory_.outputs(), warp_ * kWarpRows, arguments_.grads[grad],
                  {own.sequence, own.head, static_cast<int>(own.token) + first_row(), rows},
                  [&](int slice) { return sums_[grad].template Packed<kType>(0, slice); });
    }
  }

  const HopperArguments& arguments_;
  Memory& memory_ = Memory::Get();
  const int warp_;
  unsigned turn_ = 0;
  unsigned tile_ = 0;
  std::array<Fragments<kFeatures>, 2> held_{};
  std::array<WarpSums<2, kFeatures>, kGrads> sums_{};
};

}  // namespace foothill::cuda::backward
