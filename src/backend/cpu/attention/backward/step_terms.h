// What the bias, ALiBi and the masks add to one step's scores. Keys lie along the lanes, as they do in a mask.
#pragma once

#include "backend/cpu/attention/score_math.h"

namespace foothill::cpu::FOOTHILL_TARGET {

using StepRow = std::array<float, kStepKeys>;

class StepTerms {
 public:
  StepTerms(const AttentionProblem& problem, int64_t sequence, const KeyStep& step)
      : problem_(problem),
        sequence_(sequence),
        step_(step),
        bias_rows_(problem.modifiers.bias, sequence, step.begin),
        mask_rows_(problem.mask, sequence, step.begin) {}

  // In powers of two, with -infinity for the hidden keys and for the rest of the last vector.
  HWY_NOINLINE void Write(int64_t head, int64_t query, StepRow& terms) const {
    const auto& [row_scales, head_scales, soft_cap, position_bias, bias] = problem_.modifiers;
    if (step_.biased.size() != step_.size()) terms.fill(0);
    if (!step_.biased.empty()) WriteBias(bias, bias_rows_.At(head, query), terms);
    if (position_bias.distance != PositionBias::Distance::kNone) {
      AddDistances(SlopeOf(position_bias, sequence_, head), query, terms);
    }
    if (!step_.masked.empty()) Hide(problem_.mask, mask_rows_.At(head, query), step_.begin, step_.masked, terms);
    for (KeyRange rest = step_.patterned; !rest.empty();) {
      const PatternRows patterns(problem_.blocks, sequence_, rest.begin);
      const KeyRange keys{rest.begin, rest.begin + std::min(rest.size(), patterns.keys())};
      Hide(PatternRows::kFormat, patterns.At(head, query), keys.begin, keys, terms);
      rest.begin = keys.end;
    }
    if (step_.banded || step_.size() % kLanes != 0) HideOutsideBand(query, terms);
  }

 private:
  // Replaces each vector of the terms of `keys` with change(terms, its first key).
  template <class Change>
  HWY_INLINE void ChangeTerms(KeyRange keys, StepRow& terms, const Change& change) const {
    float* at = &terms[keys.begin - step_.begin];
    for (int64_t key = keys.begin; key < keys.end; key += kLanes, at += kLanes) Store(change(Load(at), key), at);
  }

  static HWY_INLINE Ints KeysFrom(int64_t first) {
    return hn::Iota(IntTag(), 0) + hn::Set(IntTag(), static_cast<int32_t>(first));
  }

  // A bias too low for powers of two hides its key. The LSE could not tell its weight anyway.
  void WriteBias(const TokenMask& bias, const std::byte* row, StepRow& terms) const {
    WithFloatElement(bias.type, [&]<class T>(T) {
      ChangeTerms(step_.biased, terms,
                  [from = reinterpret_cast<const T*>(row), stride = bias.values.feature_stride, first = step_.begin,
                   end = step_.end](Floats, int64_t key) FOOTHILL_INLINE_LAMBDA {
                    return LoadSome(from + (key - first) * stride, stride, end - key) * Splat(kLog2E);
                  });
    });
  }

  void AddDistances(float slope, int64_t query, StepRow& terms) const {
    const int64_t diagonal = problem_.band.Diagonal(problem_.sequences[sequence_], query);
    ChangeTerms(step_, terms, [=](Floats term, int64_t key) {
      return hn::MulAdd(Splat(slope), hn::Abs(hn::ConvertTo(FloatTag(), KeysFrom(key - diagonal))), term);
    });
  }

  // `row` starts at key `first`.
  void Hide(const TokenMask mask, const std::byte* row, int64_t first, KeyRange keys, StepRow& terms) const {
    WithElement(mask.type, [&]<class T>(T) {
      ChangeTerms(keys, terms, [&](Floats term, int64_t key) FOOTHILL_INLINE_LAMBDA {
        return AddBias(term, LoadMaskBias<T>(mask, row, key - first, keys.end - first));
      });
    });
  }

  void HideOutsideBand(int64_t query, StepRow& terms) const {
    const KeyRange band = BandOf(problem_.band, problem_.sequences[sequence_], query);
    const Ints begin = hn::Set(IntTag(), static_cast<int32_t>(band.begin));
    const Ints end = hn::Set(IntTag(), static_cast<int32_t>(std::min(band.end, step_.end)));
    ChangeTerms(step_, terms, [=](Floats term, int64_t first) {
      const Ints key = KeysFrom(first);
      return hn::IfThenElse(hn::RebindMask(FloatTag(), hn::AndNot(key < begin, key < end)), term, Splat(-kInfinity));
    });
  }

  const AttentionProblem& problem_;
  const int64_t sequence_;
  const KeyStep step_;
  const MaskRows bias_rows_;
  const MaskRows mask_rows_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
