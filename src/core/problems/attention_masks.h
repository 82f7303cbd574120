// What hides keys from queries.
#pragma once

#include "core/dtype.h"
#include "core/problems/attention_sequences.h"

namespace foothill {

// How many of each key block's first keys are visible. A count is clamped to the block.
struct KeyCounts {
  const std::byte* data = nullptr;  // int32 by [sequence, key block]; null if all are
  int64_t sequence_stride = 0;
  int64_t block_stride = 0;

  constexpr bool present() const { return data != nullptr; }
};

// Token masks for the blocks that are only partly visible, so that the others store nothing.
struct BlockPatterns {
  HeadsView ids;  // int32, indexed like the block mask. A block whose id is outside [0, count) is wholly visible
  const std::byte* flags = nullptr;  // contiguous bytes, [id, query in block, key in block]. Zero hides the key
  int64_t count = 0;

  constexpr bool present() const { return count != 0; }
};

// One byte per block, indexed by [sequence, head, i / queries, j / keys]. Zero drops the block. Any stride may be 0.
struct BlockMask {
  bool present = false;
  HeadsView kept;
  int64_t queries = 128;
  int64_t keys = 128;         // a multiple of 16
  KeyCounts key_counts = {};  // these two hide more of the kept blocks
  BlockPatterns patterns = {};
};

// Keeps j from d - before to d + after, where d is i, or i + keys - queries when aligned bottom-right.
struct Band {
  static constexpr int64_t kUnbounded = int64_t{1} << 32;

  int64_t before = kUnbounded;  // both lie in [-kUnbounded, kUnbounded]
  int64_t after = kUnbounded;
  bool bottom_right = false;

  constexpr int64_t Diagonal(const Sequence& sequence, int64_t query) const {
    return bottom_right ? query + sequence.keys - sequence.queries : query;
  }
};

// One value per score, where any stride may be 0. A folded one holds only the (i, j) with j <= i, and comes with a band
// that hides the rest.
struct TokenMask {
  enum class Meaning : uint8_t {
    kFlag,          // non-zero hides the key
    kShowingFlag,   // zero hides the key
    kBias,          // added to the score; -infinity hides the key
    kBiasOrHidden,  // the same, but anything up to kHiddenBias hides the key
  };
  static constexpr float kHiddenBias = -10000;
  static constexpr int64_t kGroup = 16;
  static constexpr int64_t kFold = 128;

  HeadsView values;                // [sequence, head, i, j % kGroup]
  DType type = DType::kUndefined;  // a float type, a one-byte type for flags, or undefined for no mask
  Meaning meaning = Meaning::kFlag;
  int64_t group_stride = 0;  // between groups of kGroup columns, which the NZ format stores apart
  bool folded = false;       // only kFold columns are stored, and each later run of kFold keys reads them higher up

  constexpr bool present() const { return type != DType::kUndefined; }
  bool operator==(const TokenMask&) const = default;

  constexpr int64_t Offset(int64_t sequence, int64_t head, int64_t query, int64_t key) const {
    const int64_t shift = folded ? key / kFold * kFold : 0;
    return values.Offset(sequence, head, query - shift) + (key - shift) / kGroup * group_stride +
           key % kGroup * values.feature_stride;
  }
};

}  // namespace foothill
