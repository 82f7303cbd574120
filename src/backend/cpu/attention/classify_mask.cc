#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/attention/mask_bias.h"
#include "core/arithmetic.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// Adds a vector of keys, for all of the strip's queries, to a tile. Returns whether some query sees one of them and
// some score of theirs changes, after which the other queries could add nothing.
template <class T>
HWY_INLINE bool ClassifyColumns(const MaskSummary::Strip& strip, int64_t key, MaskSummary::Tile& tile) {
  const TokenMask& mask = strip.mask;
  const QueryGroup& group = strip.group;
  const T* row = reinterpret_cast<const T*>(mask.values.data) +
                 mask.Offset(group.sequence, group.first_head, group.first_query, key);
  const int64_t count = std::min(kLanes, strip.keys - key);
  const auto stored = hn::FirstN(FloatTag(), count);
  bool changed = false;
  bool visible = false;
  for (int64_t query = 0; query < group.queries && !(changed && visible); ++query, row += mask.values.token_stride) {
    const Floats values = LoadSome(row, mask.values.feature_stride, count);
    const auto hidden = IsHiddenBy(values, mask.meaning);
    changed |= !hn::AllFalse(FloatTag(), HoldsFlags(mask) ? hn::And(hidden, stored) : hn::Not(IsZeroInBits(values)));
    visible |= !hn::AllFalse(FloatTag(), hn::AndNot(hidden, stored));
  }
  const MaskSummary::Span span{static_cast<uint8_t>(key % kStepKeys), static_cast<uint8_t>(key % kStepKeys + kLanes)};
  if (changed) tile.changed.Cover(span);
  if (visible) tile.visible.Cover(span);
  return changed && visible;
}

}  // namespace

// A tile's spans are found from both ends, so of a dense bias little more than one cache line in each tile is read.
void ClassifyMask(const MaskSummary::Strip& strip) {
  if (strip.group.queries == 0) return;
  WithElement(strip.mask.type, [&]<class T>(T) {
    for (int64_t begin = strip.seen.begin / kLanes * kLanes, end = 0; begin < strip.seen.end; begin = end) {
      end = std::min((begin / kStepKeys + 1) * kStepKeys, RoundUp(strip.seen.end, kLanes));
      for (const int64_t edge : {begin, end - kLanes}) {  // for the next strip
        const int64_t below = strip.group.first_query + strip.group.queries;
        __builtin_prefetch(reinterpret_cast<const T*>(strip.mask.values.data) +
                           strip.mask.Offset(strip.group.sequence, strip.group.first_head, below, edge));
      }
      MaskSummary::Tile tile;
      int64_t key = begin;
      while (key < end && !ClassifyColumns<T>(strip, key, tile)) key += kLanes;
      for (int64_t last = end - kLanes; last > key && !ClassifyColumns<T>(strip, last, tile);) last -= kLanes;
      strip.tiles[begin / kStepKeys] = tile;
    }
  });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
