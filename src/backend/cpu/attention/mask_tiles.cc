#include "backend/cpu/attention/mask_tiles.h"

#include <algorithm>
#include <cstdlib>

#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

KeyRange SharedKeys(KeyRange left, KeyRange right) {
  return {std::max(left.begin, right.begin), std::min(left.end, right.end)};
}

}  // namespace

MaskSummary::MaskSummary(const AttentionProblem& problem, const TokenMask& mask) : problem_(problem), mask_(mask) {
  if (!mask.present() || mask.folded || problem.sequences.empty()) return;
  longest_ = LongestOf(problem.sequences);
  strips_per_plane_ = same_for_all_queries() ? 1 : CeilDiv(longest_.queries, kQueries);
  tiles_per_strip_ = CeilDiv(longest_.keys, kStepKeys);
  const int64_t plane_extent =
      std::abs(mask.Offset(0, 0, longest_.queries - 1, 0)) + std::abs(mask.Offset(0, 0, 0, longest_.keys - 1)) + 1;
  if (strips_per_plane_ * tiles_per_strip_ > plane_extent) return;
  sequences_ = mask.values.sequence_stride == 0 ? 1 : std::ssize(problem.sequences);
  heads_ = mask.values.head_stride == 0 ? 1 : problem.heads;
  const auto [least, most] =
      std::ranges::minmax(problem.sequences, {}, [&](const Sequence& each) { return problem.band.Diagonal(each, 0); });
  least_shift_ = problem.band.Diagonal(least, 0);
  most_shift_ = problem.band.Diagonal(most, 0);
  tiles_.resize(strips() * tiles_per_strip_);
}

MaskSummary::Strip MaskSummary::StripAt(int64_t index) {
  const int64_t plane = index / strips_per_plane_;
  const int64_t first_query = index % strips_per_plane_ * kQueries;
  const Sequence& sequence = problem_.sequences[plane / heads_];
  const Lengths lengths = sequences_ == 1 ? longest_ : Lengths{sequence.queries, sequence.keys};
  const int64_t queries = std::clamp<int64_t>(lengths.queries - first_query, 0, same_for_all_queries() ? 1 : kQueries);
  const QueryGroup group{.first_head = plane % heads_,
                         .heads = 1,
                         .sequence = static_cast<int32_t>(plane / heads_),
                         .first_query = static_cast<int32_t>(first_query),
                         .queries = static_cast<int32_t>(queries)};
  const Band widest{problem_.band.before - least_shift_, problem_.band.after + most_shift_};
  const Sequence keys{.keys = lengths.keys};
  const int64_t last_query = (same_for_all_queries() ? lengths.queries : first_query + queries) - 1;
  const KeyRange seen{BandOf(widest, keys, first_query).begin, BandOf(widest, keys, last_query).end};
  return {mask_, group, lengths.keys, seen, tiles_.data() + index * tiles_per_strip_};
}

MaskSummary::Keys MaskSummary::Merge(const QueryGroup& group, int64_t key) const {
  if (tiles_.empty()) return {kAllKeys, kAllKeys};
  const int64_t first_plane = (sequences_ == 1 ? 0 : group.sequence * heads_) + (heads_ == 1 ? 0 : group.first_head);
  const int64_t planes = heads_ == 1 ? 1 : group.heads;
  const int64_t first_strip = same_for_all_queries() ? 0 : group.first_query / kQueries;
  const int64_t last_strip = same_for_all_queries() ? 0 : (group.first_query + group.queries - 1) / kQueries;
  Tile merged;
  for (int64_t plane = first_plane; plane < first_plane + planes; ++plane) {
    for (int64_t strip = first_strip; strip <= last_strip; ++strip) {
      const Tile& tile = tiles_[(plane * strips_per_plane_ + strip) * tiles_per_strip_ + key / kStepKeys];
      merged.visible.Cover(tile.visible);
      merged.changed.Cover(tile.changed);
    }
  }
  const auto keys_of = [origin = key / kStepKeys * kStepKeys](Span span) -> KeyRange {
    return {origin + span.begin / kKeyAlignment * kKeyAlignment, origin + span.end};
  };
  return {keys_of(merged.visible), keys_of(merged.changed)};
}

void MaskTiles::Trim(const QueryGroup& group, KeyStep& step, bool for_any_queries) const {
  KeyRange& keys = step;
  const auto changed_by = [&](const MaskSummary& summary) -> KeyRange {
    if (!summary.present() || keys.empty()) return {};
    const auto [visible, changed] = summary.Merge(group, keys.begin);
    if (!for_any_queries || summary.same_for_all_queries()) keys = SharedKeys(keys, visible);
    return changed;
  };
  const KeyRange masked = changed_by(mask);
  const KeyRange biased = changed_by(bias);
  step.masked = SharedKeys(keys, masked);
  step.biased = SharedKeys(keys, biased);
}

}  // namespace foothill::cpu
