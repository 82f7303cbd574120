// Which keys a group of queries has to visit.
#pragma once

#include <cstdint>

#include "backend/cpu/attention/mask_tiles.h"

namespace foothill::cpu {

// Heads for which this holds cannot share a walk.
inline bool BlocksDifferByHead(const BlockMask& blocks) {
  return blocks.present &&
         (blocks.kept.head_stride != 0 || (blocks.patterns.present() && blocks.patterns.ids.head_stride != 0));
}

// How many of a kept block's first keys are visible.
inline int64_t KeysInBlock(const BlockMask& blocks, int64_t sequence, int64_t block) {
  const KeyCounts& counts = blocks.key_counts;
  if (!counts.present()) return blocks.keys;
  const int64_t at = sequence * counts.sequence_stride + block * counts.block_stride;
  return std::clamp<int64_t>(reinterpret_cast<const int32_t*>(counts.data)[at], 0, blocks.keys);
}

// The flags of a block's pattern, or null if it has none.
inline const std::byte* PatternOf(const BlockMask& blocks, int64_t sequence, int64_t head, int64_t block_row,
                                  int64_t block) {
  const BlockPatterns& patterns = blocks.patterns;
  const int64_t at = patterns.ids.Offset(sequence, head, block_row) + block * patterns.ids.feature_stride;
  const int64_t id = reinterpret_cast<const int32_t*>(patterns.ids.data)[at];
  return id >= 0 && id < patterns.count ? patterns.flags + id * blocks.queries * blocks.keys : nullptr;
}

class KeyWalk {
 public:
  // `keys` starts on a multiple of kKeyAlignment.
  KeyWalk(const AttentionProblem& problem, const MaskTiles& tiles, const QueryGroup& group, KeyRange keys = kAllKeys);

  // The first step at or after key `from` that some query may see; an empty one if there is none.
  KeyStep Next(int64_t from) const;

  // The part of a step that some query may see.
  KeyStep Trim(KeyRange keys) const;

 private:
  bool IsKept(int64_t block) const { return blocks_[block * problem_.blocks.kept.feature_stride] != std::byte{0}; }
  int64_t SeenIn(int64_t block) const {
    return IsKept(block) ? KeysInBlock(problem_.blocks, group_.sequence, block) : 0;
  }
  KeyRange PatternedAmong(KeyRange keys) const;

  const AttentionProblem& problem_;
  const MaskTiles& tiles_;
  QueryGroup group_;
  const std::byte* blocks_ = nullptr;
  KeyRange seen_by_any_;
  KeyRange seen_by_all_;
};

}  // namespace foothill::cpu
