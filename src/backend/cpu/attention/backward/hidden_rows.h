// A key has a weight of 0 in a row that does not see it, and 0 times NaN or infinity is NaN. So the sums over rows that
// hold such values leave out the zeros, at the cost of the register tile.
#pragma once

#include <cmath>

#include "backend/cpu/attention/backward/plane_memory.h"
#include "backend/cpu/tile/product.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// A query that is not finite shows in its LSE, or under a soft cap in its delta, as such a gradient does. Rows that see
// no key are packed as 0.
inline bool AnyRowSpoiled(const RowSums& sums, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    if (sums.origin[row] != kInfinity && !std::isfinite(sums.origin[row] + sums.delta[row])) return true;
  }
  return false;
}

// result += left * right, where a 0 on the left takes no part.
inline HWY_NOINLINE void AddProductWithoutZeros(float* result, int64_t pitch, const Product& product) {
  const hn::Repartition<CellPart, FloatTag> parts;
  const auto& [left, left_row_step, left_depth_step, right, right_pitch, rows, vectors, depth] = product;
  for (int64_t row = 0; row < rows; ++row, result += pitch) {
    for (int64_t column = 0; column < vectors * kLanes; column += kLanes) {
      Floats sum = Zeros();
      for (int64_t cell = 0; cell < depth; ++cell) {
        const Floats factors = Splat(left[row * left_row_step + cell * left_depth_step]);
        const auto values = hn::IfThenZeroElse(hn::BitCast(parts, factors) == hn::Zero(parts),
                                               hn::BitCast(parts, Load(right + cell * right_pitch + column)));
        sum = AddDot(sum, factors, hn::BitCast(FloatTag(), values));
      }
      Store(Load(result + column) + sum, result + column);
    }
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
