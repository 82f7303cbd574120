#include "backend/cpu/attention/keys.h"

#include <algorithm>

#include "backend/cpu/workers.h"
#include "core/arithmetic.h"

namespace foothill::cpu {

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
      if (SeenIn(block) <= begin - block * block_keys) ++block;
      while (block * block_keys < seen_by_any_.end && SeenIn(block) == 0) ++block;
      begin = std::max(begin, block * block_keys);
    }
    int64_t end = std::min((begin / kStepKeys + 1) * kStepKeys, seen_by_any_.end);
    for (; problem_.blocks.present && block * block_keys < end; ++block) {
      if (const int64_t seen = SeenIn(block); seen < block_keys) end = std::min(end, block * block_keys + seen);
    }
    if (const KeyStep step = Trim({begin, end}); !step.empty()) return step;
    begin = RoundUp(std::max(begin, end), kKeyAlignment);
  }
  return {};
}

KeyRange KeyWalk::PatternedAmong(KeyRange keys) const {
  const BlockMask& blocks = problem_.blocks;
  KeyRange patterned;
  for (int64_t block = keys.begin / blocks.keys; block * blocks.keys < keys.end; ++block) {
    if (PatternOf(blocks, group_.sequence, group_.first_head, group_.first_query / blocks.queries, block) != nullptr) {
      patterned.Cover({std::max(keys.begin, block * blocks.keys), std::min(keys.end, (block + 1) * blocks.keys)});
    }
  }
  return patterned;
}

KeyStep KeyWalk::Trim(KeyRange keys) const {
  Workers::LeaveItemIfStopped();  // a task over a million keys takes seconds, and each of its steps comes by here
  KeyStep step{{std::max(keys.begin, seen_by_any_.begin), std::min(keys.end, seen_by_any_.end)}};
  if (tiles_.mask.present() || tiles_.bias.present()) tiles_.Trim(group_, step);
  if (problem_.blocks.patterns.present() && !step.empty()) step.patterned = PatternedAmong(step);
  const bool cut_before = step.begin < seen_by_all_.begin;
  const bool cut_after = step.end > seen_by_all_.end;
  step.banded = cut_before || cut_after;
  step.partial = {cut_before ? step.begin : std::clamp(seen_by_all_.end, step.begin, std::max(step.begin, step.end)),
                  cut_after ? step.end : std::clamp(seen_by_all_.begin, step.begin, std::max(step.begin, step.end))};
  for (const KeyRange hiding : {step.masked, step.biased, step.patterned}) step.partial.Cover(hiding);
  return step;
}

}  // namespace foothill::cpu
