#include "backend/cpu/attention_kernels.h"
#include "backend/cpu/kernels/attention/mask_bias.h"

namespace foothill::cpu::FOOTHILL_TARGET {

void ClassifyMask(const AttentionProblem& problem, const MaskTiles::Strip& strip) {
  const TokenMask mask = problem.mask;
  const QueryGroup& group = strip.group;
  // A band beside a token mask is aligned top-left, so the number of queries does not matter.
  const Sequence lengths{.keys = strip.keys};
  for (int64_t query = group.first_query; query < group.first_query + group.queries; ++query) {
    const KeyRange band = BandOf(problem.band, lengths, query);
    for (int64_t key = band.begin / kLanes * kLanes; key < band.end; key += kLanes) {
      const int64_t offset = mask.Offset(group.sequence, group.first_head, query, key);
      const Floats bias = LoadMaskBias(mask, offset, band.end - key);
      MaskTiles::Tile& tile = strip.tiles[key / kStepKeys];
      if (!hn::AllTrue(FloatTag(), bias == Zeros())) tile.clear = false;
      if (hn::AllTrue(FloatTag(), bias == Splat(-kInfinity))) continue;
      tile.begin = std::min<uint8_t>(tile.begin, key % kStepKeys);
      tile.end = std::max<uint8_t>(tile.end, key % kStepKeys + kLanes);
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
