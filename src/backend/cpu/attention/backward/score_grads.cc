#include "backend/cpu/attention/backward/score_grads.h"

#include "backend/cpu/attention/backward/step_terms.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

using StepOutcomes = std::array<uint16_t, kStepKeys>;

// Dropout's 16 bits for each of a row's keys.
HWY_INLINE void DrawOutcomes(DropoutRow row, KeyRange keys, StepOutcomes& outcomes) {
  const Words stride = hn::Set(WordTag(), DropoutRow::kPairStride);
  const uint32_t first = row.start + static_cast<uint32_t>(keys.begin / 2) * DropoutRow::kPairStride;
  Words counter = hn::Set(WordTag(), first) + hn::Iota(WordTag(), 0) * stride;
  for (int64_t key = 0; key < keys.size(); key += 2 * kLanes) {
    const Words bits = DropoutBits(counter, hn::Set(WordTag(), row.whitening));
    std::memcpy(&outcomes[key], &bits.raw, sizeof bits.raw);
    counter = counter + hn::Set(WordTag(), static_cast<uint32_t>(kLanes * DropoutRow::kPairStride));
  }
}

// The head and the query, mostly with no division.
HWY_INLINE std::pair<int64_t, int64_t> PlaceOf(const QueryGroup& group, int64_t row) {
  if (group.heads == 1) return {group.first_head, group.first_query + row};
  return {group.HeadOf(row), group.QueryOf(row)};
}

// Also starts to fetch it.
HWY_INLINE float* BiasGradRow(const HeadsView& view, int64_t sequence, int64_t head, int64_t query, KeyRange keys) {
  float* row =
      reinterpret_cast<float*>(view.data) + view.Offset(sequence, head, query) + keys.begin * view.feature_stride;
  for (int64_t key = 0; key < keys.size(); key += kLineFloats) __builtin_prefetch(row + key * view.feature_stride, 1);
  return row;
}

HWY_INLINE void AddToBiasGrad(float* row, int64_t stride, int64_t keys, const StepRow& grads) {
  for (int64_t key = 0; key < keys; key += kLanes) {
    float* at = row + key * stride;
    StoreSome(LoadSome(at, stride, keys - key) + Load(&grads[key]), at, stride, keys - key);
  }
}

// Takes cells that pair two rows apart, into cells that pair neighbouring keys. `line` is the first row's.
HWY_INLINE void StoreAlongKeys([[maybe_unused]] Floats cells, [[maybe_unused]] float* line,
                               [[maybe_unused]] int64_t key) {
#if FOOTHILL_CELL_DEPTH == 2
  const hn::Repartition<uint16_t, FloatTag> tag;
  const auto parts = hn::BitCast(tag, cells);
  const auto store = [&](auto row_twice, float* to) {
    hn::StoreU(hn::LowerHalf(ShortTag(), row_twice), ShortTag(), reinterpret_cast<uint16_t*>(to) + key);
  };
  store(hn::ConcatEven(tag, parts, parts), line);
  store(hn::ConcatOdd(tag, parts, parts), line + kKeyLinePitch);
#endif
}

// Without kAdds, every row sees every key, and rows and keys both fill whole cells. With it, what is hidden gets 0 by
// a choice and not a product, so that its NaN goes with it.
template <bool kAdds, bool kCaps, bool kDrops>
HWY_NOINLINE void ScoreGradsWith(const AttentionGradProblem& problem, const QueryGroup group, const RowSums sums,
                                 const KeyStep& step, const StepMatrices matrices) {
  const AttentionProblem& forward = problem.forward;
  const float soft_cap = forward.modifiers.soft_cap;
  const Floats scale = Splat(kCaps ? forward.scale / soft_cap : forward.scale * kLog2E);
  const Floats cap = Splat(soft_cap * kLog2E);
  const Floats kept_scale = Splat(forward.dropout.scale);
  const uint32_t threshold = forward.dropout.threshold;
  const int64_t rows = group.rows();
  const int64_t keys = step.size();
  const StepTerms step_terms(forward, group, step);
  std::array<DropoutRow, kMostGradRows> dropout_rows;
  if constexpr (kDrops) {
    ForEachDropoutRow(forward.dropout, group, [&](int64_t row, DropoutRow key) { dropout_rows[row] = key; });
  }
  alignas(64) std::array<StepRow, kCellDepth> terms;  // and then dS
  alignas(64) std::array<StepOutcomes, kCellDepth> outcomes{};

  for (int64_t row = 0; row < rows; row += kCellDepth) {
    std::array<Floats, kCellDepth> origins;
    std::array<Floats, kCellDepth> deltas;
    std::array<float*, kCellDepth> grad_rows{};
    for (int part = 0; kAdds && part < kCellDepth; ++part) {
      if (row + part == rows) {
        terms[part].fill(-kInfinity);
      } else {
        const auto [head, query] = PlaceOf(group, row + part);
        step_terms.Write(head, query, terms[part]);
        if (HasBiasGradByKey(problem))
          grad_rows[part] = BiasGradRow(problem.bias_grad, group.sequence, head, query, step);
      }
    }
    FOOTHILL_UNROLL
    for (int part = 0; part < kCellDepth; ++part) {
      const int64_t at = std::min(row + part, rows - 1);
      origins[part] = Splat(sums.origin[at]);
      deltas[part] = Splat(sums.delta[at]);
      if constexpr (kDrops) DrawOutcomes(dropout_rows[at], step, outcomes[part]);
    }
#pragma GCC unroll 2
    for (int64_t key = 0; key < keys; key += kLanes) {
      std::array<Floats, kCellDepth> weights;
      std::array<Floats, kCellDepth> grads;
      FOOTHILL_UNROLL
      for (int part = 0; part < kCellDepth; ++part) {
        const int64_t at = (row + part) * kKeyLinePitch + key;
        const Floats term = kAdds ? Load(&terms[part][key]) : Zeros();
        const Floats offset = kAdds ? origins[part] - term : origins[part];
        const Floats dot = Load(matrices.weights + at);
        const Floats tanh = kCaps ? Capped(dot * scale, Splat(1)) : Zeros();
        const Floats exponent = kCaps ? hn::MulSub(tanh, cap, offset) : hn::MulSub(dot, scale, offset);
        // Under a huge bias, the LSE's rounding alone could make a weight infinite.
        Floats weight = Exp2 < kCellDepth == 1 > (kAdds ? NoMoreThan(Zeros(), exponent) : exponent);
        Floats grad = Load(matrices.score_grads + at);
        if constexpr (kDrops) {
          const Floats factor = hn::IfThenZeroElse(IsDropped(LoadBits(&outcomes[part][key]), threshold), kept_scale);
          grad = weight * hn::MulSub(grad, factor, deltas[part]);
          weight = weight * factor;
        } else {
          grad = weight * (grad - deltas[part]);
        }
        const auto shown = [&](Floats value) FOOTHILL_INLINE_LAMBDA {
          return kAdds ? hn::IfThenElseZero(term != Splat(-kInfinity), value) : value;
        };
        if constexpr (kAdds) Store(shown(grad), &terms[part][key]);
        weights[part] = shown(weight);
        grads[part] = shown(kCaps ? grad * hn::NegMulAdd(tanh, tanh, Splat(1)) : grad);
      }
      const int64_t at = row / kCellDepth * kKeyLinePitch + key;
      const Floats grad_cells = MakeCells(grads);
      Store(MakeCells(weights), matrices.weights + at);
      Store(grad_cells, matrices.score_grads + at);
      StoreAlongKeys(grad_cells, matrices.along_keys + row * kKeyLinePitch, key);
    }
    for (int part = 0; kAdds && part < kCellDepth && grad_rows[part] != nullptr; ++part) {
      AddToBiasGrad(grad_rows[part], problem.bias_grad.feature_stride, keys, terms[part]);
    }
  }
}

}  // namespace

void ComputeScoreGrads(const AttentionGradProblem& problem, const QueryGroup& group, const RowSums& sums,
                       const KeyStep& step, const StepMatrices& matrices) {
  static constexpr auto kForms = []<size_t... kForm>(std::index_sequence<kForm...>) {
    return std::array{&ScoreGradsWith < (kForm & 4) != 0, (kForm & 2) != 0, (kForm & 1) != 0 > ...};
  }(std::make_index_sequence<8>());
  const ScoreModifiers& modifiers = problem.forward.modifiers;
  const bool adds = step.hides() || group.rows() % kCellDepth != 0 || step.size() % kCellDepth != 0 ||
                    modifiers.position_bias.distance != PositionBias::Distance::kNone || HasBiasGradByKey(problem);
  const int form = (adds ? 4 : 0) + (modifiers.soft_cap != 0 ? 2 : 0) + (problem.forward.dropout.present() ? 1 : 0);
  kForms[form](problem, group, sums, step, matrices);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
