#include "backend/cpu/attention/keys.h"

#include <algorithm>

#include "backend/cpu/workers.h"
#include "core/arithmetic.h"

namespace foothill::cpu {

MaskTiles::MaskTiles(const AttentionProblem& problem) : problem_(problem) {
  if (!problem.mask.present() || problem.mask.folded || problem.sequences.empty()) return;
  longest_ = LongestOf(problem.sequences);
  sequences_ = problem.mask.values.sequence_stride == 0 ? 1 : std::ssize(problem.sequences);
  heads_ = problem.mask.values.head_stride == 0 ? 1 : problem.heads;
  strips_per_plane_ = CeilDiv(longest_.queries, kQueries);
  tiles_per_strip_ = CeilDiv(longest_.keys, kStepKeys);
  const auto [least, most] =
      std::ranges::minmax(problem.sequences, {}, [&](const Sequence& each) { return problem.band.Diagonal(each, 0); });
  least_shift_ = problem.band.Diagonal(least, 0);
  most_shift_ = problem.band.Diagonal(most, 0);
  tiles_.resize(strips() * tiles_per_strip_);
}

MaskTiles::Strip MaskTiles::StripAt(int64_t index) {
  const int64_t plane = index / strips_per_plane_;
  const int64_t first_query = index % strips_per_plane_ * kQueries;
  const Sequence& sequence = problem_.sequences[plane / heads_];
  const Lengths lengths = sequences_ == 1 ? longest_ : Lengths{sequence.queries, sequence.keys};
  const QueryGroup group{
      .first_head = plane % heads_,
      .heads = 1,
      .sequence = static_cast<int32_t>(plane / heads_),
      .first_query = static_cast<int32_t>(first_query),
      .queries = static_cast<int32_t>(std::clamp<int64_t>(lengths.queries - first_query, 0, kQueries))};
  const Band widest{problem_.band.before - least_shift_, problem_.band.after + most_shift_};
  const Sequence keys{.keys = lengths.keys};
  const KeyRange seen{BandOf(widest, keys, first_query).begin,
                      BandOf(widest, keys, first_query + group.queries - 1).end};
  return {group, lengths.keys, seen, tiles_.data() + index * tiles_per_strip_};
}

MaskTiles::Tile MaskTiles::Merge(const QueryGroup& group, int64_t key) const {
  if (problem_.mask.folded) return {{0, kStepKeys}, {0, kStepKeys}};
  const int64_t first_plane = (sequences_ == 1 ? 0 : group.sequence * heads_) + (heads_ == 1 ? 0 : group.first_head);
  const int64_t planes = heads_ == 1 ? 1 : group.heads;
  const int64_t last_strip = (group.first_query + group.queries - 1) / kQueries;
  Tile merged;
  for (int64_t plane = first_plane; plane < first_plane + planes; ++plane) {
    for (int64_t strip = group.first_query / kQueries; strip <= last_strip; ++strip) {
      const Tile& tile = tiles_[(plane * strips_per_plane_ + strip) * tiles_per_strip_ + key / kStepKeys];
      merged.visible.Cover(tile.visible);
      merged.changed.Cover(tile.changed);
    }
  }
  return merged;
}

KeyWalk::KeyWalk(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group, KeyRange keys)
    : problem_(problem), tiles_(tiles), group_(group) {
  const Sequence& sequence = problem.sequences[group.sequence];
  const KeyRange top = BandOf(problem.band, sequence, group.first_query);
  const KeyRange bottom = BandOf(problem.band, sequence, group.first_query + group.queries - 1);
  seen_by_any_ = {std::max(top.begin / kKeyAlignment * kKeyAlignment, keys.begin), std::min(bottom.end, keys.end)};
  seen_by_all_ = {bottom.begin, top.end};
  if (const BlockMask& mask = problem.blocks; mask.present) {
    blocks_ = mask.kept.data + mask.kept.Offset(group.sequence, group.first_head, group.first_query / mask.queries);
  }
}

KeyStep KeyWalk::Next(int64_t from) const {
  const int64_t block_keys = problem_.blocks.keys;
  for (int64_t begin = std::max(RoundUp(from, kKeyAlignment), seen_by_any_.begin); begin < seen_by_any_.end;) {
    int64_t block = begin / block_keys;
    if (problem_.blocks.present) {
      while (block * block_keys < seen_by_any_.end && !IsKept(block)) ++block;
      begin = std::max(begin, block * block_keys);
    }
    int64_t end = std::min((begin / kStepKeys + 1) * kStepKeys, seen_by_any_.end);
    if (problem_.blocks.present) {
      while (block * block_keys < end && IsKept(block)) ++block;
      end = std::min(end, block * block_keys);
    }
    if (const KeyStep step = Trim({begin, end}); !step.empty()) return step;
    begin = std::max(begin, end);
  }
  return {};
}

KeyStep KeyWalk::Trim(KeyRange keys) const {
  Workers::LeaveItemIfStopped();  // a task over a million keys takes seconds, and each of its steps comes by here
  KeyStep step{{std::max(keys.begin, seen_by_any_.begin), std::min(keys.end, seen_by_any_.end)}};
  if (problem_.mask.present() && !step.empty()) {
    const MaskTiles::Tile tile = tiles_.Merge(group_, step.begin);
    const int64_t origin = step.begin / kStepKeys * kStepKeys;
    const auto within_step = [&](MaskTiles::Span span) -> KeyRange {
      return {std::max(step.begin, origin + span.begin / kKeyAlignment * kKeyAlignment),
              std::min(step.end, origin + span.end)};
    };
    step = {within_step(tile.visible)};
    step.changed = within_step(tile.changed);
    step.masked = !step.changed.empty();
  }
  const bool cut_before = step.begin < seen_by_all_.begin;
  const bool cut_after = step.end > seen_by_all_.end;
  step.banded = cut_before || cut_after;
  step.partial = {cut_before ? step.begin : std::clamp(seen_by_all_.end, step.begin, std::max(step.begin, step.end)),
                  cut_after ? step.end : std::clamp(seen_by_all_.begin, step.begin, std::max(step.begin, step.end))};
  if (step.masked) {
    step.partial = {std::min(step.partial.begin, step.changed.begin), std::max(step.partial.end, step.changed.end)};
  }
  return step;
}

}  // namespace foothill::cpu
