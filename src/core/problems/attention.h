// The one description of attention that every operator builds and every backend runs.
//
// For sequence b, head h, query i and key j, with positions counted from the start of their sequence:
//
//   x[i,j] = dot(q[i], k[j]) * scale * row_scales[i] * head_scales[h]
//   s[i,j] = soft_cap * tanh(x / soft_cap) + slope[h] * distance(i, j) + bias[b,h,i,j] + mask[b,h,i,j]
//   lse[i] = log(exp(sinks[h]) + sum over visible j of exp(s[i,j]))
//   out[i] = sum over visible j of dropout(exp(s[i,j] - lse[i])) * v[j]
//
// A key is visible if the block mask, the band, the token mask and the bias all allow it. A row with none gives 0, and
// an LSE of its sink, or else of -infinity. A padding row's is always -infinity.
#pragma once

#include "core/problems/attention_dropout.h"
#include "core/problems/attention_modifiers.h"

namespace foothill {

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
  DeviceLengths device_lengths;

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
  Factors sinks;  // by query head
  Dropout dropout;
  Quantization quantization;  // comes with no soft cap, bias, sinks or dropout

  void Bind(const Binder& bind) {
    bind(device_lengths.queries, device_lengths.keys, query.data, key.data, value.data, output.data, lse.data,
         pages.table, blocks.kept.data, blocks.key_counts.data, blocks.patterns.ids.data, blocks.patterns.flags,
         mask.values.data, sinks.data, dropout.seed, quantization.output_scales.data, quantization.steps.data);
    modifiers.Bind(bind);
  }
};

}  // namespace foothill
