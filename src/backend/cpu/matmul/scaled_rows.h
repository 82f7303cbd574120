// Few rows times weights that run along the columns. Each row of weights, times an element of the left side, is added
// to a row of sums.
#pragma once

#include "backend/cpu/matmul/few_rows.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// T is the weights' element.
template <class T>
class ScaledRows {
 public:
  ScaledRows(const MatmulProblem& problem, const MatmulBlock& block)
      : problem_(problem),
        block_(block),
        left_pitch_(SpreadPitch(CeilDiv(problem.depth(), kCellDepth) + kDeepCells)),
        strip_(std::min(RoundUp(kStripSums / block.rows, 64), RoundUp(block.columns, 64))),
        buffers_(ScratchBuffers<3>({block.rows * left_pitch_, block.rows * strip_, kQuantised<T> ? 2 * strip_ : 0})) {}

  void Run() const {
    PackFewRows(problem_, block_, block_.rows, left(), left_pitch_);
    const Epilogue epilogue(problem_, block_);
    for (int64_t first = 0; first < block_.columns; first += strip_) {
      const int64_t columns = std::min(strip_, block_.columns - first);
      std::fill_n(sums(0), block_.rows * strip_, 0.0F);
      AddWeightRows(first, columns);
      for (int64_t column = 0; column < columns; column += kWide) {
        epilogue.Write(sums(column), kWide, {0, block_.rows, first + column, std::min(kWide, columns - column)});
      }
    }
  }

 private:
  // More would leave the cache, and fewer shorten the runs that are read.
  static constexpr int64_t kStripSums = 64 << 10;
  static constexpr int64_t kLeadBytes = 512;  // of the prefetches
  // A patch of this many cells by two vectors of weights stays in registers.
  static constexpr int64_t kDeepCells = kRegisters / 4;
  static constexpr int64_t kDeep = kDeepCells * kCellDepth;
  static constexpr int64_t kWide = 2 * kLanes;
  static constexpr int64_t kWideBytes = kWide * kWeightBits<T> / 8;

  using Pair = std::array<Floats, 2>;
  using Patch = std::array<Pair, kDeepCells>;

  static int64_t BytesOf(int64_t weights) { return CeilDiv(weights * kWeightBits<T>, 8); }

  float* left() const { return buffers_[0]; }
  // In the order of their use, kWide columns of all rows at a time, which the hardware can prefetch.
  float* sums(int64_t column) const { return buffers_[1] + column * block_.rows; }
  // The present group's, with the shifts a strip further on.
  float* scales() const { return buffers_[2]; }

  void AddWeightRows(int64_t first_column, int64_t columns) const {
    auto add_patches = &ScaledRows::AddPatches<0>;
    if constexpr (kWeightBits<T> == 16) {
      if (block_.rows == 2) add_patches = &ScaledRows::AddPatches<2>;
      if (block_.rows == 4) add_patches = &ScaledRows::AddPatches<4>;
    }
    const BlockWeights weights(problem_, block_);
    const int64_t step = BytesOf(weights.depth_stride);
    for (int64_t depth = 0; depth < problem_.depth(); depth += kDeep) {
      if (kQuantised<T> && depth % problem_.weight_scales->group == 0) {
        WidenGroupScales(*problem_.weight_scales, depth, block_.first_column + first_column, columns, scales(),
                         scales() + strip_);
      }
      const std::byte* from = weights.At(depth, first_column);
      const float* cells = left() + depth / kCellDepth;
      const int64_t whole = depth + kDeep <= problem_.depth() ? columns / kWide * kWide : 0;
      (this->*add_patches)(from, step, 0, whole, cells);
      for (int64_t column = whole; column < columns; column += kWide) {
        alignas(float) std::array<std::byte, kDeep * kWideBytes> patch;
        PadWeights<kDeep, kWideBytes>(from + BytesOf(column), step, problem_.depth() - depth, BytesOf(columns - column),
                                      patch);
        (this->*add_patches)(patch.data(), kWideBytes, column, kWide, cells);
      }
    }
  }

  // The cells of kWide columns, from rows that lie `step` bytes apart.
  HWY_INLINE Pair LoadCellPair(const std::byte* from, [[maybe_unused]] int64_t step,
                               [[maybe_unused]] const float* scale) const {
    Pair pair;
#if FOOTHILL_CELL_DEPTH == 1
    FOOTHILL_UNROLL
    for (int half = 0; half < 2; ++half, scale += kQuantised<T> ? kLanes : 0) {
      if constexpr (kQuantised<T>) {
        pair[half] =
            hn::MulAdd(hn::ConvertTo(FloatTag(), LoadStoredPair<T>(from)[half]), Load(scale), Load(scale + strip_));
      } else {
        pair[half] = Load(reinterpret_cast<const T*>(from) + half * kLanes);
      }
    }
#else
    const std::array rows = {from, from + step};
    std::array<float, kWide> both;
    InterleaveRows(rows.data(), 0, both.data());
    pair = {Load(both.data()), Load(both.data() + kLanes)};
#endif
    return pair;
  }

  template <int kRows>
  static HWY_INLINE void AddPatch(const Patch& patch, const float* cells, int64_t left_pitch, float* to) {
    std::array<Floats, 2 * kRows> sums;
    FOOTHILL_UNROLL
    for (int sum = 0; sum < 2 * kRows; ++sum) sums[sum] = Load(to + sum * kLanes);
    FOOTHILL_UNROLL
    for (int cell = 0; cell < kDeepCells; ++cell) {
      FOOTHILL_UNROLL
      for (int sum = 0; sum < 2 * kRows; ++sum) {
        sums[sum] = AddDot(sums[sum], Splat(cells[sum / 2 * left_pitch + cell]), patch[cell][sum % 2]);
      }
    }
    FOOTHILL_UNROLL
    for (int sum = 0; sum < 2 * kRows; ++sum) Store(sums[sum], to + sum * kLanes);
  }

  // kKnownRows is the number of rows, or 0 for any. With so few, the loop over them would cost as much as its body.
  template <int kKnownRows>
  HWY_NOINLINE void AddPatches(const std::byte* weights, int64_t step, int64_t first_column, int64_t columns,
                               const float* cells) const {
    const int64_t rows = kKnownRows > 0 ? kKnownRows : block_.rows;
    const int64_t bytes = BytesOf(columns);
    const int64_t lead = std::min(kLeadBytes, bytes);
    const int64_t left_pitch = left_pitch_;
    float* to = sums(first_column);
    const float* scale = scales() + (kQuantised<T> ? first_column : 0);
    for (int64_t byte = 0; byte < bytes; byte += kWideBytes, to += rows * kWide, scale += kQuantised<T> ? kWide : 0) {
      // Along the same rows, and at their end from the start of the next ones.
      const int64_t ahead = lead + (byte + lead >= bytes ? kDeep * step - bytes : 0);
      Patch patch;
      FOOTHILL_UNROLL
      for (int cell = 0; cell < kDeepCells; ++cell) {
        const std::byte* from = weights + cell * kCellDepth * step + byte;
        FetchAhead(from, ahead);
        if constexpr (kWideBytes > 64) FetchAhead(from, ahead + 64);
        if constexpr (kCellDepth == 2) FetchAhead(from, ahead + step);
        patch[cell] = LoadCellPair(from, step, scale);
      }
      int64_t row = 0;
      const auto add = [&]<int kRows>() FOOTHILL_INLINE_LAMBDA {
        for (; row + kRows <= rows; row += kRows) {
          AddPatch<kRows>(patch, cells + row * left_pitch, left_pitch, to + row * kWide);
        }
      };
      if constexpr (kRegisters == 32) add.template operator()<4>();
      add.template operator()<2>();
      add.template operator()<1>();
    }
  }

  const MatmulProblem& problem_;
  const MatmulBlock& block_;
  const int64_t left_pitch_;
  const int64_t strip_;  // the columns that are summed at a time
  const std::array<float*, 3> buffers_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
