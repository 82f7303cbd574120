// Which squares a panel must visit, in an order that the shapes and the masks alone decide.
#pragma once

#include "backend/cuda/attention/backward/arguments.h"
#include "backend/cuda/attention/query_tile.cuh"

namespace foothill::cuda::backward {

// The verdict on a square is 0 if nothing in it is visible.
inline constexpr int kSquareVisible = 1;
inline constexpr int kSquareCut = 2;  // by the band, or by the end of either side
inline constexpr int kSquareMasked = 4;
inline constexpr int kSquareVerdictBits = 3;

FOOTHILL_DEVICE uint32_t BitsBelow(int count) { return count >= 32 ? ~0U : (1U << Greatest(count, 0)) - 1; }

// As for the next, the range is of the other side's positions.
FOOTHILL_DEVICE KeyRange BandOfRow(const Panel& panel, int row) {
  return {panel.band_begin + row, row < panel.rows ? Least(panel.band_end + row, panel.others) : -kPanelRows};
}

FOOTHILL_DEVICE KeyRange BandOfPanel(const Panel& panel) {
  const KeyRange band{Greatest(panel.band_begin, 0), Least(panel.band_end + panel.rows - 1, panel.others)};
  return panel.rows > 0 && band.begin < band.end ? band : KeyRange{band.begin, 0};
}

// The squares of one word of the map that the band reaches.
FOOTHILL_DEVICE uint32_t SquaresInBand(const Panel& panel, int word) {
  const KeyRange band = BandOfPanel(panel);
  const int first = word * SquareBits::kSquares;
  return BitsBelow((band.end + kPanelRows - 1) / kPanelRows - first) & ~BitsBelow(band.begin / kPanelRows - first);
}

FOOTHILL_DEVICE SquareBits SquaresAt(const SquareMap& map, const Panel& panel, int query_head, int word) {
  const uint32_t in_band = SquaresInBand(panel, word);
  if (map.words == nullptr || in_band == 0) return {in_band, 0};
  return map.Row(panel.map_row, query_head)[word];
}

// `place` is that of the other side's panel, whose word `bits` is.
FOOTHILL_DEVICE int VerdictOn(const Panel& panel, SquareBits bits, int place) {
  const uint32_t bit = 1U << place % SquareBits::kSquares;
  if ((bits.visible & bit) == 0) return 0;
  const int first = place * kPanelRows;
  const bool cut =
      panel.rows < kPanelRows || first < panel.band_begin + kPanelRows - 1 || first + kPanelRows > panel.band_end;
  return kSquareVisible | (cut ? kSquareCut : 0) | ((bits.masked & bit) != 0 ? kSquareMasked : 0);
}

// A panel of the other side.
struct Visit {
  int head;
  int first;     // a position
  int verdicts;  // kSquareVerdictBits for each own panel; 0 after the last visit
};

// For kPanels neighbouring panels of one head. Keys visit each query head of their group in turn.
template <bool kForKeys, int kPanels>
class SquareWalk {
 public:
  FOOTHILL_DEVICE SquareWalk(const Arguments& arguments, const Panel* panels)
      : arguments_(arguments), panels_(panels), head_(panels->other_head), word_(FirstWord() - 1) {}

  FOOTHILL_DEVICE Visit Next() { return Advance() ? Take() : Visit{}; }

  // Returns whether a visit is left to take.
  FOOTHILL_DEVICE bool Advance() {
    while (Left() == 0) {
      if (++word_ * kWordTokens >= End()) {
        if (!kForKeys || ++head_ >= panels_->other_head + arguments_.group) return false;
        word_ = FirstWord();
      }
      const int query_head = kForKeys ? head_ : panels_->head;
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPanels; ++index) {
        bits_[index] = SquaresAt(arguments_.side<kForKeys>().squares, panels_[index], query_head, word_);
      }
    }
    return true;
  }

  FOOTHILL_DEVICE Visit Take() {
    const uint32_t lowest = Left() & -Left();
    const int place = word_ * SquareBits::kSquares + __popc(lowest - 1);
    Visit visit{head_, place * kPanelRows, 0};
    FOOTHILL_UNROLLED
    for (int index = 0; index < kPanels; ++index) {
      visit.verdicts |= VerdictOn(panels_[index], bits_[index], place) << (index * kSquareVerdictBits);
      bits_[index].visible &= ~lowest;
    }
    return visit;
  }

 private:
  static constexpr int kWordTokens = SquareBits::kSquares * kPanelRows;
  static_assert(kPanels <= 2);

  FOOTHILL_DEVICE int FirstWord() const { return BandOfPanel(panels_[0]).begin / kWordTokens; }
  FOOTHILL_DEVICE int End() const {
    return Greatest(BandOfPanel(panels_[0]).end, BandOfPanel(panels_[kPanels - 1]).end);
  }
  FOOTHILL_DEVICE uint32_t Left() const { return bits_[0].visible | bits_[kPanels - 1].visible; }

  const Arguments& arguments_;
  const Panel* panels_;
  int head_;
  int word_;
  std::array<SquareBits, kPanels> bits_{};
};

// Under a causal mask the last queries and the first keys have the most to do, so they go first.
template <bool kForKeys>
FOOTHILL_DEVICE int InOrderOfCost(int index, int count) {
  return kForKeys ? index : count - 1 - index;
}

}  // namespace foothill::cuda::backward
