// Products of few rows, which are bound by reading the weights. These go from memory to registers once, with no panel,
// and each load is paired with the prefetch of a later one.
#pragma once

#include "backend/cpu/matmul/epilogue.h"
#include "backend/cpu/tile/pack.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// T is the tensors' element.
template <class T>
class ThinBlock {
 public:
  ThinBlock(const MatmulProblem& problem, const MatmulBlock& block)
      : problem_(problem),
        block_(block),
        left_pitch_(SpreadPitch(CeilDiv(problem.depth(), kCellDepth) + kDeepCells)),
        strip_(std::min(RoundUp(kStripSums / block.rows, 64), RoundUp(block.columns, 64))),
        buffers_(ScratchBuffers<3>({padded_rows() * left_pitch_, padded_rows() * strip_, block.columns})) {}

  void Run() const {
    PackLeft();
    const Epilogue epilogue(problem_, block_, buffers_[2]);
    const Dims& strides = problem_.right.strides;
    for (int64_t first = 0; first < block_.columns; first += strip_) {
      const int64_t columns = std::min(strip_, block_.columns - first);
      const T* weights = reinterpret_cast<const T*>(problem_.right.data) + block_.batch * strides[0] +
                         (block_.first_column + first) * strides[2];
      std::fill_n(sums(0), padded_rows() * strip_, 0.0F);
      strides[2] == 1 ? AddWeightRows(weights, strides[1], columns) : DotWeightColumns(weights, strides[2], columns);
      for (int64_t column = 0; column < columns; column += kWide) {
        epilogue.Write(sums(column), kWide, 0, block_.rows, first + column, std::min(kWide, columns - column));
      }
    }
  }

 private:
  // More would leave the cache, and fewer shorten the runs that are read.
  static constexpr int64_t kStripSums = 64 << 10;
  static constexpr int64_t kLead = 256;  // of the prefetches, in elements
  static constexpr int64_t kLine = 64 / sizeof(T);
  // AddWeightRows keeps this many cells by two vectors of weights in registers.
  static constexpr int64_t kDeepCells = kRegisters / 4;
  static constexpr int64_t kDeep = kDeepCells * kCellDepth;
  static constexpr int64_t kWide = 2 * kLanes;
  // DotWeightColumns keeps the sums of this many columns and rows.
  static constexpr int kDotColumns = 4;
  static constexpr int kDotRows = kRegisters / 8;

  int64_t padded_rows() const { return RoundUp(block_.rows, kDotRows); }
  float* left() const { return buffers_[0]; }
  // In the order of their use, kWide columns of all rows at a time, which the hardware can prefetch.
  float* sums(int64_t column) const { return buffers_[1] + column / kWide * kWide * padded_rows() + column % kWide; }

  // With zeros past the last row and the last cell.
  void PackLeft() const {
    std::fill_n(left(), padded_rows() * left_pitch_, 0.0F);
    for (int64_t row = 0; row < block_.rows; ++row) {
      const int64_t index = block_.batch * problem_.rows() + block_.first_row + row;
      const std::byte* start = problem_.left.data + index * problem_.depth() * sizeof(T);
      PackAlongRows({{&start, 1}, problem_.depth(), 1, problem_.left.type}, left() + row * left_pitch_, 0);
    }
  }

  // The address may lie past the tensor.
  static HWY_INLINE void Fetch(const T* from, int64_t ahead) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead * sizeof(T)));
  }

  // The ragged edge of a patch of weights, filled up with zeros.
  template <int64_t kRuns, int64_t kLength>
  static HWY_NOINLINE auto Padded(const T* from, int64_t stride, int64_t runs, int64_t length) {
    std::array<T, kRuns * kLength> patch{};
    for (int64_t run = 0; run < std::min(runs, kRuns); ++run) {
      std::copy_n(from + run * stride, std::min(length, kLength), &patch[run * kLength]);
    }
    return patch;
  }

  void AddWeightRows(const T* weights, int64_t stride, int64_t columns) const {
    const auto add_patches = block_.rows == 2   ? &ThinBlock::AddPatches<2>
                             : block_.rows == 4 ? &ThinBlock::AddPatches<4>
                                                : &ThinBlock::AddPatches<0>;
    for (int64_t depth = 0; depth < problem_.depth(); depth += kDeep) {
      const T* from = weights + depth * stride;
      const float* cells = left() + depth / kCellDepth;
      const int64_t whole = depth + kDeep <= problem_.depth() ? columns / kWide * kWide : 0;
      (this->*add_patches)(from, stride, whole, cells, sums(0));
      for (int64_t column = whole; column < columns; column += kWide) {
        const auto patch = Padded<kDeep, kWide>(from + column, stride, problem_.depth() - depth, columns - column);
        (this->*add_patches)(patch.data(), kWide, kWide, cells, sums(column));
      }
    }
  }

  using Patch = std::array<std::array<Floats, 2>, kDeepCells>;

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
  HWY_NOINLINE void AddPatches(const T* weights, int64_t stride, int64_t columns, const float* cells, float* to) const {
    const int64_t rows = kKnownRows > 0 ? kKnownRows : block_.rows;
    const int64_t lead = std::min<int64_t>(kLead, columns);
    const int64_t left_pitch = left_pitch_;
    const int64_t sum_rows = padded_rows();
    for (int64_t column = 0; column < columns; column += kWide) {
      // Along the same rows, and at their end from the start of the next ones.
      const int64_t ahead = lead + (column + lead >= columns ? kDeep * stride - columns : 0);
      Patch patch;
      FOOTHILL_UNROLL
      for (int cell = 0; cell < kDeepCells; ++cell) {
        const T* from = weights + cell * kCellDepth * stride + column;
        Fetch(from, ahead);
#if FOOTHILL_CELL_DEPTH == 1
        patch[cell] = {Load(from), Load(from + kLanes)};
#else
        Fetch(from + stride, ahead);
        const std::array pair = {reinterpret_cast<const std::byte*>(from),
                                 reinterpret_cast<const std::byte*>(from + stride)};
        std::array<float, kWide> both;
        InterleaveRows(pair.data(), 0, both.data());
        patch[cell] = {Load(both.data()), Load(both.data() + kLanes)};
#endif
      }
      int64_t row = 0;
      const auto add = [&]<int kRows>() FOOTHILL_INLINE_LAMBDA {
        for (; row + kRows <= rows; row += kRows) {
          AddPatch<kRows>(patch, cells + row * left_pitch, left_pitch, to + column * sum_rows + row * kWide);
        }
      };
      if constexpr (kRegisters == 32) add.template operator()<4>();
      add.template operator()<2>();
      add.template operator()<1>();
    }
  }

  // For a transposed weight: the lanes lie along the depth, and are added up at the end.
  void DotWeightColumns(const T* weights, int64_t stride, int64_t columns) const {
    for (int64_t column = 0; column < columns; column += kDotColumns) {
      for (int64_t row = 0; row < block_.rows; row += kDotRows) {
        const auto dot = block_.rows - row > kDotRows / 2 ? &ThinBlock::Dot<kDotRows> : &ThinBlock::Dot<kDotRows / 2>;
        (this->*dot)(weights + column * stride, stride, columns - column, row, sums(column) + row * kWide);
      }
    }
  }

  template <int kRows>
  HWY_NOINLINE void Dot(const T* weights, int64_t stride, int64_t columns, int64_t first_row, float* to) const {
    const int64_t pitch = left_pitch_;
    const float* cells = left() + first_row * pitch;
    std::array<Floats, kRows * kDotColumns> dots;
    FOOTHILL_UNROLL
    for (Floats& dot : dots) dot = Zeros();
    const auto add = [&](const T* from, int64_t step, int64_t depth) FOOTHILL_INLINE_LAMBDA {
      FOOTHILL_UNROLL
      for (int column = 0; column < kDotColumns; ++column) {
        const T* run = from + column * step;
        const Floats weight = kCellDepth == 1 ? Load(run) : LoadCells(reinterpret_cast<const std::byte*>(run), 0);
        FOOTHILL_UNROLL
        for (int row = 0; row < kRows; ++row) {
          Floats& dot = dots[row * kDotColumns + column];
          dot = AddDot(dot, Load(cells + row * pitch + depth / kCellDepth), weight);
        }
      }
    };
    // The passes over these columns share out the fetching of the next.
    const int64_t passes = CeilDiv(block_.rows, kDotRows);
    const int64_t first_fetched = first_row / kDotRows * kDotColumns / passes;
    const int64_t end_fetched = (first_row / kDotRows + 1) * kDotColumns / passes;
    const int64_t whole = columns >= kDotColumns ? problem_.depth() / kLine * kLine : 0;
    for (int64_t depth = 0; depth < whole; depth += kLine) {
      for (int64_t column = first_fetched; column < end_fetched; ++column) {
        Fetch(weights + depth, (kDotColumns + column) * stride);
      }
      FOOTHILL_UNROLL
      for (int64_t part = 0; part < kLine; part += kVectorParts) add(weights + depth + part, stride, depth + part);
    }
    for (int64_t depth = whole; depth < problem_.depth(); depth += kVectorParts) {
      add(Padded<kDotColumns, kVectorParts>(weights + depth, stride, columns, problem_.depth() - depth).data(),
          kVectorParts, depth);
    }
    FOOTHILL_UNROLL
    for (int index = 0; index < kRows * kDotColumns; ++index) {
      to[index / kDotColumns * kWide + index % kDotColumns] = hn::GetLane(hn::SumOfLanes(FloatTag(), dots[index]));
    }
  }

  const MatmulProblem& problem_;
  const MatmulBlock& block_;
  const int64_t left_pitch_;
  const int64_t strip_;  // the columns that are summed at a time
  const std::array<float*, 3> buffers_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
