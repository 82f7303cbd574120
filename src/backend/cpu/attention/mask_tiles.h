// Summaries of the token mask and of the bias, made once per launch, so that a step reads neither where it need not.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/cpu/attention/ranges.h"

namespace foothill::cpu {

// In tiles of kQueries by kStepKeys, but for those outside the band. An axis whose stride is 0 is summarised once.
class MaskSummary {
 public:
  static constexpr int64_t kQueries = 16;

  // Keys of one tile.
  struct Span {
    uint8_t begin = kStepKeys;
    uint8_t end = 0;

    bool empty() const { return end <= begin; }
    void Cover(Span other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
  };

  struct Tile {
    Span visible;  // the other keys are hidden from all of the tile's queries
    Span changed;  // nothing is hidden or added at the other keys
  };

  // A strip is the row of tiles of kQueries queries in one plane of the mask.
  struct Strip {
    const TokenMask& mask;
    QueryGroup group;
    int64_t keys;
    KeyRange seen;  // what the band leaves to these queries, in any sequence that reads the plane
    Tile* tiles;
  };

  // There are no strips for a mask that its summary would outgrow: a folded one, or one whose rows overlap.
  MaskSummary(const AttentionProblem& problem, const TokenMask& mask);

  int64_t strips() const { return sequences_ * heads_ * strips_per_plane_; }
  int64_t tiles() const { return std::ssize(tiles_); }
  Strip StripAt(int64_t index);

  bool present() const { return mask_.present(); }
  bool same_for_all_queries() const { return mask_.values.token_stride == 0; }

  struct Keys {
    KeyRange visible;
    KeyRange changed;
  };

  // The union of the group's tiles, for the step that holds `key`.
  Keys Merge(const QueryGroup& group, int64_t key) const;

 private:
  const AttentionProblem& problem_;
  const TokenMask& mask_;
  int64_t least_shift_ = 0;  // of a sequence's diagonal
  int64_t most_shift_ = 0;
  Lengths longest_;
  int64_t sequences_ = 0;  // 1 where all share a plane
  int64_t heads_ = 0;
  int64_t strips_per_plane_ = 0;
  int64_t tiles_per_strip_ = 0;
  std::vector<Tile> tiles_;
};

struct MaskTiles {
  explicit MaskTiles(const AttentionProblem& problem)
      : mask(problem, problem.mask), bias(problem, problem.modifiers.bias) {}

  // Sets the step's `masked` and `biased`, and drops the keys at its ends that are hidden from the whole group. With
  // `for_any_queries`, it drops only what it would for any other queries too.
  void Trim(const QueryGroup& group, KeyStep& step, bool for_any_queries = false) const;

  MaskSummary mask;
  MaskSummary bias;
};

}  // namespace foothill::cpu
