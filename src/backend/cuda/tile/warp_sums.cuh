#pragma once

#include <array>

#include "backend/cuda/tile/device.cuh"

namespace foothill::cuda {

// A warp's rows by kColumns, in the accumulator layout that mma and wgmma share. The rows come in strips of eight. Each
// lane works on one row of every strip, with three other lanes, and has two of each eight columns.
template <int kStrips, int kColumns>
struct WarpSums {
  static constexpr int kPerLane = kColumns / 4;

  std::array<std::array<std::array<float, 4>, kColumns / 8>, kStrips / 2> tiles;

  FOOTHILL_DEVICE float& At(int strip, int index) { return tiles[strip / 2][index / 2][strip % 2 * 2 + index % 2]; }

  // The column of At(strip, index) is FirstColumn() + ColumnStep(index).
  static FOOTHILL_DEVICE int FirstColumn() { return Lane() % 4 * 2; }
  static constexpr int ColumnStep(int index) { return index / 2 * 8 + index % 2; }

  // Calls visit(sum, strip, index), in the order of the registers.
  template <class Visit>
  FOOTHILL_DEVICE void ForEach(const Visit& visit) {
    FOOTHILL_UNROLLED
    for (int place = 0; place < kStrips * kPerLane; ++place) {
      const int strip = place / (2 * kPerLane) * 2 + place / 2 % 2;
      const int index = place / 4 % (kPerLane / 2) * 2 + place % 2;
      visit(At(strip, index), strip, index);
    }
  }

  // The 16x16 square from strip 2 * `row` and column 16 * `column`, rounded. Two accumulators side by side have the
  // layout of one left operand, and of four matrices to store.
  template <DType kType>
  FOOTHILL_DEVICE ptx::Fragment Packed(int row, int column) const {
    const auto& left = tiles[row][2 * column];
    const auto& right = tiles[row][2 * column + 1];
    return {ptx::Pack<kType>(left[0], left[1]), ptx::Pack<kType>(left[2], left[3]),
            ptx::Pack<kType>(right[0], right[1]), ptx::Pack<kType>(right[2], right[3])};
  }
};

}  // namespace foothill::cuda
