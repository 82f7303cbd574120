// What changes a visible score.
#pragma once

#include "core/problems/attention_masks.h"
#include "core/problems/slots.h"

namespace foothill {

// A contiguous vector of float32 or float16 factors, or none.
struct Factors {
  const std::byte* data = nullptr;
  DType type = DType::kFloat32;

  bool operator==(const Factors&) const = default;
};

// ALiBi. All but kAbsolute come with a band that hides j > i.
struct PositionBias {
  enum class Distance : uint8_t {
    kNone,
    kLinear,    // i - j
    kSqrt,      // sqrt(i - j)
    kNegated,   // j - i, which softmax cannot tell from j, and which keeps the largest scores small
    kAbsolute,  // -|d - j|, where d is the band's diagonal at i
  };

  Distance distance = Distance::kNone;
  Factors slopes;               // by query head
  int64_t sequence_stride = 0;  // of the slopes

  bool operator==(const PositionBias&) const = default;
};

// All that makes a visible score differ from dot(q, k) * scale + mask. No kernel can overlook a new member: a fast path
// asks IsPlain, which compares them all, and a kernel that applies them names them all in a structured binding.
struct ScoreModifiers {
  Factors row_scales;   // by query position
  Factors head_scales;  // by query head
  float soft_cap = 0;   // 0 for none
  PositionBias position_bias = {};
  TokenMask bias = {};  // of any float type. Its meaning is kBias, and it is neither folded nor stored in groups

  bool operator==(const ScoreModifiers&) const = default;
  bool IsPlain() const { return *this == ScoreModifiers{}; }

  // What is left for a kernel that keeps a scale for each row.
  ScoreModifiers WithoutScales() const {
    ScoreModifiers rest = *this;
    rest.row_scales = rest.head_scales = {};
    return rest;
  }

  void Bind(const Binder& bind) {
    auto& [rows, heads, cap, alibi, added] = *this;
    bind(rows.data, heads.data, alibi.slopes.data, added.values.data);
  }
};

}  // namespace foothill
