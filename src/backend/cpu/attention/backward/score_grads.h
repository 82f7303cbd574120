// The elementwise middle of a step: from the two dot products to the cells of P and dS.
#pragma once

#include <numbers>

#include "backend/cpu/attention/backward/plane_memory.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Each has lines of kKeyLinePitch floats, with keys along them.
struct StepMatrices {
  float* weights;      // Q K^T by row; then P by cell of rows
  float* score_grads;  // dO V^T by row; then dS by cell of rows
  float* along_keys;   // dS by row, in cells of keys. Where a cell is one float, this is score_grads.
};

// Which of a step's keys one row sees.
class VisibleKeys {
 public:
  VisibleKeys() = default;
  VisibleKeys(const AttentionProblem& problem, const QueryGroup& group, int64_t row, const KeyStep& step)
      : size_(step.size()) {
    const int64_t query = group.QueryOf(row);
    const KeyRange band = BandOf(problem.band, problem.sequences[group.sequence], query);
    begin_ = static_cast<int32_t>(band.begin - step.begin);
    end_ = static_cast<int32_t>(std::min(band.end, step.end) - step.begin);
    if (!step.masked) return;
    flags_ = reinterpret_cast<const int8_t*>(problem.mask.values.data) +
             problem.mask.Offset(group.sequence, group.HeadOf(row), query, step.begin);
    flag_stride_ = problem.mask.values.feature_stride;
  }

  // For the keys from `first` on, counted from the step's start.
  HWY_INLINE hn::Mask<FloatTag> Sees(int64_t first) const {
    const Ints key = hn::Iota(IntTag(), 0) + hn::Set(IntTag(), static_cast<int32_t>(first));
    const auto in_band =
        hn::RebindMask(FloatTag(), hn::AndNot(key < hn::Set(IntTag(), begin_), key < hn::Set(IntTag(), end_)));
    if (flags_ == nullptr) return in_band;
    return hn::And(in_band, LoadSome(flags_ + first * flag_stride_, flag_stride_, size_ - first) == Zeros());
  }

 private:
  int64_t size_ = 0;
  int32_t begin_ = 0;
  int32_t end_ = 0;
  const int8_t* flags_ = nullptr;
  int64_t flag_stride_ = 0;
};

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

// Without kHides, every row sees every key, and rows and keys both fill whole cells. With it, what is hidden gets 0 by
// a choice and not a product, so that its NaN goes with it.
template <bool kHides>
HWY_NOINLINE void ComputeScoreGrads(const AttentionProblem& problem, const QueryGroup& group, const RowSums& sums,
                                    const KeyStep& step, const StepMatrices matrices) {
  const Floats scale = Splat(problem.scale * std::numbers::log2e_v<float>);
  const int64_t rows = group.rows();
  const int64_t keys = step.size();
  for (int64_t row = 0; row < rows; row += kCellDepth) {
    std::array<Floats, kCellDepth> origins;
    std::array<Floats, kCellDepth> deltas;
    std::array<VisibleKeys, kCellDepth> visible_keys;
    FOOTHILL_UNROLL
    for (int part = 0; part < kCellDepth; ++part) {
      origins[part] = Splat(sums.origin[std::min(row + part, rows - 1)]);
      deltas[part] = Splat(sums.delta[std::min(row + part, rows - 1)]);
      if (kHides && row + part < rows) visible_keys[part] = VisibleKeys(problem, group, row + part, step);
    }
#pragma GCC unroll 2
    for (int64_t key = 0; key < keys; key += kLanes) {
      std::array<Floats, kCellDepth> weights;
      std::array<Floats, kCellDepth> grads;
      FOOTHILL_UNROLL
      for (int part = 0; part < kCellDepth; ++part) {
        const int64_t at = (row + part) * kKeyLinePitch + key;
        weights[part] = Exp2 < kCellDepth == 1 > (hn::MulSub(Load(matrices.weights + at), scale, origins[part]));
        grads[part] = weights[part] * (Load(matrices.score_grads + at) - deltas[part]);
        if constexpr (kHides) {
          const auto seen = visible_keys[part].Sees(key);
          weights[part] = hn::IfThenElseZero(seen, weights[part]);
          grads[part] = hn::IfThenElseZero(seen, grads[part]);
        }
      }
      const int64_t at = row / kCellDepth * kKeyLinePitch + key;
      const Floats grad_cells = MakeCells(grads);
      Store(MakeCells(weights), matrices.weights + at);
      Store(grad_cells, matrices.score_grads + at);
      StoreAlongKeys(grad_cells, matrices.along_keys + row * kKeyLinePitch, key);
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
