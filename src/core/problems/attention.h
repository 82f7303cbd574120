// The one description of attention that every operator builds and every backend runs.
//
// For sequence b, head h, query i and key j, with positions counted from the start of their sequence:
//
//   s[i,j] = dot(q[i], k[j]) * scale * row_scales[i] * head_scales[h] + slope[h] * distance(i, j) + mask[b,h,i,j]
//   out[i] = sum over visible j of softmax(s[i,:])[j] * v[j]
//
// A key is visible if the block mask, the band and the token mask all allow it. A row with none gives 0, and an LSE
// of -infinity. All strides count elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/dtype.h"
#include "core/problems/slots.h"

namespace foothill {

// Positions, and sums of two, fit an int32.
inline constexpr int64_t kLongestSequence = (int64_t{1} << 30) - 1;
inline constexpr int64_t kMostSequences = int64_t{1} << 24;
inline constexpr int64_t kLargestHeadSize = 576;

// A tensor indexed by [sequence, head, token, feature]. Packed sequences have a sequence stride of 0.
struct HeadsView {
  std::byte* data = nullptr;
  int64_t sequence_stride = 0;
  int64_t head_stride = 0;
  int64_t token_stride = 0;
  int64_t feature_stride = 1;

  constexpr int64_t Offset(int64_t sequence, int64_t head, int64_t token) const {
    return sequence * sequence_stride + head * head_stride + token * token_stride;
  }
};

struct Sequence {
  int64_t first_query = 0;  // token index of position 0 in query, output and lse
  int64_t first_key = 0;    // the same in key and value
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t padding = 0;  // output rows after the last query, written as rows that see no key
};

struct Lengths {
  int64_t queries = 0;
  int64_t keys = 0;
};

inline Lengths LongestOf(const std::vector<Sequence>& sequences) {
  Lengths longest;
  for (const Sequence& sequence : sequences) {
    longest = {std::max(longest.queries, sequence.queries), std::max(longest.keys, sequence.keys)};
  }
  return longest;
}

// Keys and values in a pool of pages. Key j of sequence b is token j % size of page table[b, j / size], and the page
// takes the place of the sequence in the key and value views. The table comes unchecked, in device memory: an id
// outside [0, count) must fail the launch and never be followed. Entries past a sequence's keys must not be read.
struct Pages {
  int64_t size = 0;  // 0 if the keys are not paged
  int64_t count = 0;
  const std::byte* table = nullptr;  // int32
  int64_t sequence_stride = 0;
  int64_t entry_stride = 1;

  constexpr bool present() const { return size != 0; }

  int64_t Id(int64_t sequence, int64_t entry) const {
    return reinterpret_cast<const int32_t*>(table)[sequence * sequence_stride + entry * entry_stride];
  }
};

// One byte per block, indexed by [sequence, head, i / queries, j / keys]. Zero drops the block.
struct BlockMask {
  bool present = false;
  HeadsView kept;
  int64_t queries = 128;
  int64_t keys = 128;  // a multiple of 16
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

// One value per score. A folded one holds only the (i, j) with j <= i, and comes with a band that hides the rest.
struct TokenMask {
  enum class Meaning : uint8_t {
    kFlag,          // non-zero hides the key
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

  constexpr int64_t Offset(int64_t sequence, int64_t head, int64_t query, int64_t key) const {
    const int64_t shift = folded ? key / kFold * kFold : 0;
    return values.Offset(sequence, head, query - shift) + (key - shift) / kGroup * group_stride +
           key % kGroup * values.feature_stride;
  }
};

// A contiguous vector of float32 or float16 factors, or none.
struct Factors {
  const std::byte* data = nullptr;
  DType type = DType::kFloat32;

  bool operator==(const Factors&) const = default;
};

// ALiBi. Only used with a band that hides j > i.
struct PositionBias {
  enum class Distance : uint8_t {
    kNone,
    kLinear,   // i - j
    kSqrt,     // sqrt(i - j)
    kNegated,  // j - i, which softmax cannot tell from j, and which keeps the largest scores small
  };

  Distance distance = Distance::kNone;
  Factors slopes;  // by query head

  bool operator==(const PositionBias&) const = default;
};

// All that makes a visible score differ from dot(q, k) * scale + mask. No kernel can overlook a new member: a fast path
// asks IsPlain, which compares them all, and a kernel that applies them names them all in a structured binding.
struct ScoreModifiers {
  Factors row_scales;   // by query position
  Factors head_scales;  // by query head
  PositionBias position_bias;

  bool operator==(const ScoreModifiers&) const = default;
  bool IsPlain() const { return *this == ScoreModifiers{}; }

  // What is left for a kernel that keeps a scale for each row.
  ScoreModifiers WithoutScales() const {
    ScoreModifiers rest = *this;
    rest.row_scales = rest.head_scales = {};
    return rest;
  }

  void Bind(const Binder& bind) {
    auto& [rows, heads, bias] = *this;
    bind(rows.data, heads.data, bias.slopes.data);
  }
};

// For int8 inputs; all by query head. Keys are walked in aligned runs of kKeyRun. In each, with m the largest score
// so far, p = exp(s - m) is rounded to a multiple of the step, ties to even, and at most 127 steps. The softmax
// denominator sums the unrounded p.
struct Quantization {
  static constexpr int64_t kKeyRun = 128;

  Factors output_scales;  // multiply the output
  Factors steps;          // none means 1/127
};

struct AttentionProblem {
  DType input_type = DType::kUndefined;
  DType output_type = DType::kUndefined;
  int64_t heads = 0;
  int64_t kv_heads = 0;  // query head h reads head h / (heads / kv_heads)
  int64_t key_size = 0;  // features of a query or key, from 1 to kLargestHeadSize
  int64_t value_size = 0;
  std::vector<Sequence> sequences;

  HeadsView query;
  HeadsView key;
  HeadsView value;
  HeadsView output;
  HeadsView lse;  // float32, natural log; optional
  Pages pages;

  BlockMask blocks;
  Band band;
  TokenMask mask;

  float scale = 1;
  ScoreModifiers modifiers;
  Quantization quantization;

  void Bind(const Binder& bind) {
    bind(query.data, key.data, value.data, output.data, lse.data, pages.table, blocks.kept.data, mask.values.data,
         quantization.output_scales.data, quantization.steps.data);
    modifiers.Bind(bind);
  }
};

}  // namespace foothill
