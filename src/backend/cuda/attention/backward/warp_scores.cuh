// Where a warp's scores lie, and which of them the masks and dropout leave. Each answer is one word with a bit for each
// of a lane's scores. None depends on a score, so they are found while the registers are still free.
#pragma once

#include "backend/cuda/attention/backward/squares.cuh"
#include "backend/cuda/attention/score_rules.cuh"
#include "backend/cuda/tile/warp_sums.cuh"

namespace foothill::cuda::backward {

inline constexpr int kWarpRows = 16;

// Sixteen rows of a panel by kColumns of one square, in the layout of WarpSums.
template <bool kForKeys, int kColumns>
class WarpScores {
 public:
  using Sums = WarpSums<2, kColumns>;

  FOOTHILL_DEVICE WarpScores(const Panel& panel, int first_row, const Visit& visit)
      : panel_(panel), first_row_(first_row), other_head_(visit.head), first_other_(visit.first) {}

  static constexpr uint32_t Bit(int strip, int index) { return 1U << (16 * strip + index); }

  FOOTHILL_DEVICE const Panel& panel() const { return panel_; }
  FOOTHILL_DEVICE int query_head() const { return kForKeys ? other_head_ : panel_.head; }
  FOOTHILL_DEVICE int Row(int strip) const { return first_row_ + 8 * strip + Lane() / 4; }
  FOOTHILL_DEVICE int Other(int index) const { return first_other_ + Sums::FirstColumn() + Sums::ColumnStep(index); }
  FOOTHILL_DEVICE int Query(int strip, int index) const { return kForKeys ? Other(index) : panel_.first + Row(strip); }
  FOOTHILL_DEVICE int Key(int strip, int index) const { return kForKeys ? panel_.first + Row(strip) : Other(index); }

  // The query's place in its facts.
  FOOTHILL_DEVICE int QueryRow(int strip, int index) const {
    return kForKeys ? (first_other_ & (kPanelRows - kColumns)) + Sums::FirstColumn() + Sums::ColumnStep(index)
                    : Row(strip);
  }

  FOOTHILL_DEVICE uint32_t Visible(const Arguments& arguments, int verdict) const {
    if ((verdict & (kSquareCut | kSquareMasked)) == 0) return ~0U;
    uint32_t visible = InBand(0) | InBand(1) << 16;
    if ((verdict & kSquareMasked) == 0) return visible;
    if (arguments.blocks.present) visible = LeftByBlocks(arguments.blocks, visible);
    if (arguments.mask.present()) visible = LeftByFlags(arguments.mask, visible);
    return visible;
  }

  // For the whole warp. One hash serves an even key and the next, which in a panel of keys lie four lanes apart.
  FOOTHILL_DEVICE uint32_t KeptByDropout(const Dropout& dropout, const QueryFacts& facts) const {
    const int odd = Lane() / 4 % 2;
    uint32_t kept = 0;
    FOOTHILL_ROLLED
    for (int first = 0; first < kPerLane; first += 4) {
      FOOTHILL_UNROLLED
      for (int at = 0; at < 4; ++at) {
        const int strip = kForKeys ? odd : at % 2;
        const int index = first + (kForKeys ? at : at / 2 * 2);
        const uint32_t bits = facts.dropout[QueryRow(strip, index)].Bits(static_cast<uint32_t>(Key(strip, index)) / 2);
        if (bits % Dropout::kOutcomes >= dropout.threshold) kept |= Bit(kForKeys ? 0 : strip, index);
        if (bits / Dropout::kOutcomes >= dropout.threshold) kept |= kForKeys ? Bit(1, index) : Bit(strip, index + 1);
      }
    }
    if (!kForKeys) return kept;
    const auto partners = static_cast<uint32_t>(__shfl_sync(kAllLanes, static_cast<int>(kept), Lane() ^ 4));
    return odd != 0 ? partners >> 16 | (kept & 0xFFFF0000) : (kept & 0xFFFF) | partners << 16;
  }

 private:
  static constexpr int kPerLane = Sums::kPerLane;

  // A run is a lane's scores of one query and 16 aligned keys. It lies in one block, and in one group of a token mask.
  static constexpr int kRunKeys = kForKeys ? 2 : 4;
  static constexpr int kRuns = 2 * kPerLane / kRunKeys;
  static constexpr int RunStrip(int run) { return kForKeys ? 0 : run % 2; }
  static constexpr int RunIndex(int run) { return kForKeys ? run : run / 2 * 4; }
  static constexpr int KeyStep(int member) { return kForKeys ? 8 * member : Sums::ColumnStep(member); }
  static constexpr uint32_t MemberBit(int run, int member) {
    return kForKeys ? Bit(member, run) : Bit(RunStrip(run), RunIndex(run) + member);
  }

  FOOTHILL_DEVICE uint32_t InBand(int strip) const {
    const auto before = [&](int other) {
      const int columns = Least(Greatest(other - Other(0), 0), kColumns);
      return (1U << (columns / 8 * 2 + Least(columns % 8, 2))) - 1;
    };
    const KeyRange band = BandOfRow(panel_, Row(strip));
    return before(band.end) & ~before(band.begin);
  }

  FOOTHILL_DEVICE uint32_t LeftByBlocks(const BlockMask& blocks, uint32_t visible) const {
    const auto height = static_cast<unsigned>(blocks.queries);
    const auto width = static_cast<unsigned>(blocks.keys);
    FOOTHILL_ROLLED
    for (int run = 0; run < kRuns; ++run) {
      if ((visible & MemberBit(run, 0) * (kForKeys ? 0x10001 : 0xF)) == 0) continue;
      const unsigned query = Query(RunStrip(run), RunIndex(run));
      const unsigned key = Key(RunStrip(run), RunIndex(run));
      const auto row = static_cast<int>(query / height);
      const auto column = static_cast<int>(key / width);
      const auto shown = static_cast<unsigned>(ShownKeys(blocks, panel_.sequence, query_head(), row, column));
      const std::byte* const pattern = PatternOf(blocks, panel_.sequence, query_head(), row, column);
      FOOTHILL_UNROLLED
      for (int member = 0; member < kRunKeys; ++member) {
        const unsigned in_block = key % width + KeyStep(member);
        const bool flagged = pattern != nullptr && pattern[query % height * blocks.keys + in_block] == std::byte{0};
        if (flagged || in_block >= shown) visible &= ~MemberBit(run, member);
      }
    }
    return visible;
  }

  FOOTHILL_DEVICE uint32_t LeftByFlags(const TokenMask& mask, uint32_t visible) const {
    constexpr int kBatch = 8;  // loaded before any is used, so that they travel together
    FOOTHILL_ROLLED
    for (int first = 0; first < kRuns; first += kBatch / kRunKeys) {
      std::array<uint32_t, kBatch> bits{};
      FOOTHILL_UNROLLED
      for (int at = 0; at < kBatch; ++at) {
        const int run = first + at / kRunKeys;
        const int64_t offset = mask.Offset(panel_.sequence, query_head(), Query(RunStrip(run), RunIndex(run)),
                                           Key(RunStrip(run), RunIndex(run)));
        if ((visible & MemberBit(run, at % kRunKeys)) == 0) continue;
        bits[at] = LoadBits(mask.values.data, offset + KeyStep(at % kRunKeys) * mask.values.feature_stride, mask.type);
      }
      FOOTHILL_UNROLLED
      for (int at = 0; at < kBatch; ++at) {
        if (MaskBias(mask, bits[at]) == -kInfinity) visible &= ~MemberBit(first + at / kRunKeys, at % kRunKeys);
      }
    }
    return visible;
  }

  const Panel& panel_;
  int first_row_;
  int other_head_;
  int first_other_;
};

}  // namespace foothill::cuda::backward
