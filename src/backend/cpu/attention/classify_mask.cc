#include "backend/cpu/attention/kernels.h"
#include "backend/cpu/attention/mask_bias.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// Adds `count` keys from `key` on, for all of the strip's queries, to their tile.
template <class T, bool kFlags>
HWY_INLINE void ClassifyColumns(const TokenMask& mask, const MaskTiles::Strip& strip, int64_t key, int64_t count) {
  const QueryGroup& group = strip.group;
  const T* row = reinterpret_cast<const T*>(mask.values.data) +
                 mask.Offset(group.sequence, group.first_head, group.first_query, key);
  const Floats limit = Splat(HiddenUpTo(mask));
  auto all_zero = hn::FirstN(FloatTag(), kLanes);
  auto all_hidden = all_zero;
  for (int64_t query = 0; query < group.queries; ++query, row += mask.values.token_stride) {
    const Floats values = LoadSome(row, mask.values.feature_stride, count);
    const auto zero = IsZeroInBits(values);
    all_zero = hn::And(all_zero, zero);
    all_hidden = kFlags ? hn::AndNot(zero, all_hidden) : hn::And(all_hidden, values <= limit);
  }
  MaskTiles::Tile& tile = strip.tiles[key / kStepKeys];
  const MaskTiles::Span span{static_cast<uint8_t>(key % kStepKeys), static_cast<uint8_t>(key % kStepKeys + kLanes)};
  if (!hn::AllTrue(FloatTag(), all_zero)) tile.changed.Cover(span);
  if (!hn::AllTrue(FloatTag(), all_hidden)) tile.visible.Cover(span);
}

}  // namespace

void ClassifyMask(const AttentionProblem& problem, const MaskTiles::Strip& strip) {
  const TokenMask mask = problem.mask;
  const QueryGroup& group = strip.group;
  if (group.queries == 0) return;
  WithElement(mask.type, [&]<class T>(T) {
    for (int64_t key = strip.seen.begin / kLanes * kLanes; key < strip.seen.end; key += kLanes) {
      if (mask.meaning == TokenMask::Meaning::kFlag) {
        ClassifyColumns<T, true>(mask, strip, key, strip.keys - key);
      } else {
        ClassifyColumns<T, false>(mask, strip, key, strip.keys - key);
      }
    }
  });
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
