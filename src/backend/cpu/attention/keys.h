// Which keys a group of queries has to visit.
#pragma once

#include <cstdint>
#include <vector>

#include "core/problems/attention.h"

namespace foothill::cpu {

// Keys are taken at most this many at a time, and never across a multiple of it.
inline constexpr int64_t kStepKeys = Quantization::kKeyRun;

// Steps start on a multiple of this, which suits every cell, vector and mask layout.
inline constexpr int64_t kKeyAlignment = TokenMask::kGroup;

struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
};

inline constexpr KeyRange kAllKeys = {0, kLongestSequence};

// Consecutive queries of consecutive heads that share a key head. KeyWalk needs them in one row of the block mask.
// Row r is query first_query + r / heads of head first_head + r % heads.
struct QueryGroup {
  int64_t first_head = 0;
  int32_t heads = 0;
  int32_t sequence = 0;
  int32_t first_query = 0;
  int32_t queries = 0;

  int64_t rows() const { return int64_t{heads} * queries; }
  int64_t HeadOf(int64_t row) const { return first_head + static_cast<int32_t>(row) % heads; }
  int64_t QueryOf(int64_t row) const { return first_query + static_cast<int32_t>(row) / heads; }
};

// A summary of the token mask, made once per launch, in tiles of kQueries by kStepKeys. It leaves out the tiles
// outside the band.
class MaskTiles {
 public:
  static constexpr int64_t kQueries = 16;

  // Keys of one tile.
  struct Span {
    uint8_t begin = kStepKeys;
    uint8_t end = 0;

    void Cover(Span other) { *this = {std::min(begin, other.begin), std::max(end, other.end)}; }
  };

  struct Tile {
    Span visible;  // the other keys are hidden from all of the tile's queries
    Span changed;  // nothing is hidden or added at the other keys
  };

  // A strip is the row of tiles of kQueries queries in one plane of the mask.
  struct Strip {
    QueryGroup group;
    int64_t keys;
    KeyRange seen;  // what the band leaves to these queries, in any sequence that reads the plane
    Tile* tiles;
  };

  // There are no strips without a token mask, or with a folded one, whose summary would outgrow it.
  explicit MaskTiles(const AttentionProblem& problem);

  int64_t strips() const { return sequences_ * heads_ * strips_per_plane_; }
  Strip StripAt(int64_t index);

  // The union of the group's tiles for the step that holds `key`.
  Tile Merge(const QueryGroup& group, int64_t key) const;

 private:
  const AttentionProblem& problem_;
  int64_t least_shift_ = 0;  // of a sequence's diagonal
  int64_t most_shift_ = 0;
  Lengths longest_;
  int64_t sequences_ = 0;  // 1 where all share a plane
  int64_t heads_ = 0;
  int64_t strips_per_plane_ = 0;
  int64_t tiles_per_strip_ = 0;
  std::vector<Tile> tiles_;
};

struct KeyStep : KeyRange {
  bool banded = false;  // the band hides some of these keys from some of the queries
  bool masked = false;  // the token mask has to be read
  KeyRange changed{};   // where it has to
  KeyRange partial{};   // holds all the keys that some query may not see
};

// The keys that the band lets one query see.
inline KeyRange BandOf(const Band& band, const Sequence& sequence, int64_t query) {
  const int64_t diagonal = band.Diagonal(sequence, query);
  return {std::clamp<int64_t>(diagonal - band.before, 0, sequence.keys),
          std::clamp<int64_t>(diagonal + band.after + 1, 0, sequence.keys)};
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

  const AttentionProblem& problem_;
  const MaskTiles& tiles_;
  QueryGroup group_;
  const std::byte* blocks_ = nullptr;
  KeyRange seen_by_any_;
  KeyRange seen_by_all_;
};

}  // namespace foothill::cpu
