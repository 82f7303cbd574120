// What the bias, ALiBi and the masks add to one step's scores. Keys lie along the lanes, as they do in a mask.
#pragma once

#include "backend/cpu/attention/score_math.h"

namespace foothill::cpu::FOOTHILL_TARGET {

using StepRow = std::array<float, kStepKeys>;

class StepTerms {
 public:
  StepTerms(const AttentionProblem& problem, const QueryGroup& group, const KeyStep& step)
      : problem_(problem),
        sequence_(group.sequence),
        last_query_(group.first_query + group.queries - 1),
        step_(step),
        bias_rows_(problem.modifiers.bias, sequence_, step.begin),
        mask_rows_(problem.mask, sequence_, step.begin),
        only_dense_bias_(step.biased.size() == kStepKeys && problem.modifiers.bias.values.feature_stride == 1 &&
                         !step.banded && step.masked.empty() && step.patterned.empty() &&
                         problem.modifiers.position_bias.distance == PositionBias::Distance::kNone) {}

  // In powers of two, with -infinity for the hidden keys and for the rest of the last vector. A bias too low for powers
  // of two hides its key: the LSE could not tell its weight anyway.
  HWY_INLINE void Write(int64_t head, int64_t query, StepRow& terms) const {
    if (!only_dense_bias_) return WriteAny(head, query, terms);
    WithFloatElement(problem_.modifiers.bias.type, [&]<class T>(T) FOOTHILL_INLINE_LAMBDA {
      constexpr int64_t kRowsAhead = 4;
      const auto* row = reinterpret_cast<const T*>(bias_rows_.At(head, query));
      const std::byte* later = bias_rows_.At(head, std::min(query + kRowsAhead, last_query_));
      for (size_t byte = 0; byte < kStepKeys * sizeof(T); byte += 64) __builtin_prefetch(later + byte);
      for (int64_t key = 0; key < kStepKeys; key += kLanes) Store(Load(row + key) * Splat(kLog2E), &terms[key]);
    });
  }

 private:
  HWY_NOINLINE void WriteAny(int64_t head, int64_t query, StepRow& terms) const {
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

  // Replaces each vector of the terms of `keys` with change(terms, its first key).
  template <class Change>
  HWY_INLINE void ChangeTerms(KeyRange keys, StepRow& terms, const Change& change) const {
    float* at = &terms[keys.begin - step_.begin];
    for (int64_t key = keys.begin; key < keys.end; key += kLanes, at += kLanes) Store(change(Load(at), key), at);
  }

  static HWY_INLINE Ints KeysFrom(int64_t first) {
    return hn::Iota(IntTag(), 0) + hn::Set(IntTag(), static_cast<int32_t>(first));
  }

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
      this->ChangeTerms(keys, terms, [&](Floats term, int64_t key) FOOTHILL_INLINE_LAMBDA {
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
  const int64_t last_query_;
  const KeyStep step_;
  const MaskRows bias_rows_;
  const MaskRows mask_rows_;
  const bool only_dense_bias_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
