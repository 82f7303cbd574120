// A product's two sides as the squares of 16 by 16 cells that AMX loads. A square is read in place where it can be. One
// that is ragged is copied and filled up with zeros, and so is a left one whose depth does not run along memory.
#pragma once

#include <algorithm>
#include <utility>

#include "backend/cpu/simd/simd.h"
#include "backend/cpu/tile/amx/instructions.h"
#include "backend/cpu/tile/product.h"

namespace foothill::cpu::FOOTHILL_TARGET {

static_assert(kLanes == kAmxSide);

struct AmxSquare {
  const float* data;
  int64_t pitch;
};

struct alignas(64) SquareCopy {
  // Of `lines` lines that lie `pitch` apart, the first `length` cells. No other memory is read.
  template <bool kTransposes>
  HWY_NOINLINE void Fill(const float* from, int64_t pitch, int64_t lines, int64_t length) {
    const auto inside = hn::FirstN(FloatTag(), length);
    Square square;
    FOOTHILL_UNROLL
    for (int line = 0; line < kLanes; ++line) {
      square[line] = line < lines ? Floats{_mm512_maskz_loadu_ps(inside.raw, from + line * pitch)} : Zeros();
    }
    if constexpr (kTransposes) Transpose(square);
    FOOTHILL_UNROLL
    for (int line = 0; line < kLanes; ++line) Store(square[line], &cells[line * kLanes]);
  }

  AmxSquare square() const { return {cells.data(), kAmxSide}; }

  std::array<float, kAmxSide * kAmxSide> cells;
};

// Sixteen rows of the left side. Copies are kept, since the same rows meet every column of the right side in turn.
class AmxLeftRows {
 public:
  explicit AmxLeftRows(const Product& product) : product_(product) { sources_.fill({-1, -1}); }

  HWY_INLINE AmxSquare At(int64_t row, int64_t depth) {
    const float* first = product_.left + row * product_.left_row_step + depth * product_.left_depth_step;
    const int64_t rows = std::min(kAmxSide, product_.rows - row);
    const int64_t cells = std::min(kAmxSide, product_.depth - depth);
    if (product_.left_depth_step == 1 && rows == kAmxSide && cells == kAmxSide) return {first, product_.left_row_step};
    const size_t slot = depth / kAmxSide % kSlots;
    if (sources_[slot] != Source{row, depth}) {
      sources_[slot] = {row, depth};
      Copy(first, rows, cells, copies_[slot]);
    }
    return copies_[slot].square();
  }

 private:
  static constexpr size_t kSlots = 8;
  using Source = std::pair<int64_t, int64_t>;

  void Copy(const float* first, int64_t rows, int64_t cells, SquareCopy& to) const {
    if (product_.left_depth_step == 1) {
      to.Fill<false>(first, product_.left_row_step, rows, cells);
    } else if (product_.left_row_step == 1) {
      to.Fill<true>(first, product_.left_depth_step, cells, rows);
    } else {
      to.cells.fill(0);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t cell = 0; cell < cells; ++cell) {
          to.cells[row * kAmxSide + cell] = first[row * product_.left_row_step + cell * product_.left_depth_step];
        }
      }
    }
  }

  std::array<SquareCopy, kSlots> copies_;
  std::array<Source, kSlots> sources_;
  const Product& product_;
};

// The right side always has whole vectors of columns.
HWY_INLINE AmxSquare AmxRightAt(const Product& product, int64_t depth, int64_t column, SquareCopy& spare) {
  const float* first = product.right + depth * product.right_pitch + column;
  if (product.depth - depth >= kAmxSide) return {first, product.right_pitch};
  spare.Fill<false>(first, product.right_pitch, product.depth - depth, kAmxSide);
  return spare.square();
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
