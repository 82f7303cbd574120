// One step of the online softmax. It runs down the lines of scores, so a wide task needs no sum across lanes.
#pragma once

#include "backend/cpu/kernels/attention/scores.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Gives each lane the combination of all lanes that hold the same row.
template <class Combine>
HWY_INLINE Floats AcrossKeys(Floats vector, [[maybe_unused]] int64_t period, [[maybe_unused]] const Combine& combine) {
#if HWY_TARGET != HWY_SCALAR
  for (int64_t distance = period; distance < kLanes; distance *= 2) {
    const Ints partner = hn::Iota(IntTag(), 0) ^ hn::Set(IntTag(), static_cast<int32_t>(distance));
    vector = combine(vector, hn::TableLookupLanes(vector, hn::IndicesFromVec(FloatTag(), partner)));
  }
#endif
  return vector;
}

HWY_INLINE Floats ColumnMaximum(const float* column, int64_t pitch, int64_t lines, Floats least) {
  std::array<Floats, 4> partial = {least, least, least, least};
  int64_t line = 0;
  for (; line + 4 <= lines; line += 4) {
    FOOTHILL_UNROLL
    for (int part = 0; part < 4; ++part) partial[part] = hn::Max(Load(column + (line + part) * pitch), partial[part]);
  }
  for (; line < lines; ++line) partial[0] = hn::Max(Load(column + line * pitch), partial[0]);
  return hn::Max(hn::Max(partial[0], partial[1]), hn::Max(partial[2], partial[3]));
}

// Overwrites the scores with their weights, kCellDepth lines to one line of cells, and updates the rows' state.
template <bool kPrecise, bool kQuantized>
void ScoresToWeights(TaskRows& rows, const Scores& scores) {
  const int64_t pitch = scores.pitch;
  const int64_t lines = scores.lines();
  const int64_t cell_lines = CeilDiv(lines, kCellDepth);
  for (int64_t row = 0; row < scores.rows; row += kLanes) {
    const int64_t lane = scores.first_row + row;
    float* column = scores.data + row;
    for (int64_t line = lines; line < cell_lines * kCellDepth; ++line) Store(Splat(-kInfinity), column + line * pitch);

    const Floats before = Load(&rows.maximum[lane]);
    const Floats maximum = AcrossKeys(ColumnMaximum(column, pitch, lines, before), scores.period,
                                      [](Floats left, Floats right) { return hn::Max(left, right); });
    // Until a row meets a key its maximum is -infinity, and subtracting that would give NaN.
    const Floats origin = hn::IfThenZeroElse(maximum == Splat(-kInfinity), maximum);
    const Floats steps_per_unit = kQuantized ? Splat(1) / Load(&rows.weight_step[lane]) : Zeros();

    Floats sum = Zeros();
#pragma GCC unroll 2
    for (int64_t line = 0; line < cell_lines; ++line) {
      std::array<Floats, kCellDepth> weights;
      FOOTHILL_UNROLL
      for (int part = 0; part < kCellDepth; ++part) {
        weights[part] = Exp2<kPrecise>(Load(column + (line * kCellDepth + part) * pitch) - origin);
        sum = sum + weights[part];
        if constexpr (kQuantized) weights[part] = hn::Round(hn::Min(weights[part] * steps_per_unit, Splat(127)));
      }
      Store(MakeCells(weights), column + line * pitch);
    }

    const Floats rescale = Exp2<true>(before - origin);
    sum = AcrossKeys(sum, scores.period, [](Floats left, Floats right) { return left + right; });
    Store(hn::MulAdd(Load(&rows.sum[lane]), rescale, sum), &rows.sum[lane]);
    Store(maximum, &rows.maximum[lane]);
    Store(rescale, &rows.rescale[lane]);
  }
}

inline void SoftmaxStep(TaskRows& rows, const Scores& scores) {
  ModifyScores(rows, scores);
  if (rows.quantized) {
    ScoresToWeights<true, true>(rows, scores);
  } else if (rows.problem.output_type == DType::kFloat32) {
    ScoresToWeights<true, false>(rows, scores);
  } else {
    ScoresToWeights<false, false>(rows, scores);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
