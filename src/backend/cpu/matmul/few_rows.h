// What the kernels for few rows share. They are bound by reading the weights, which go from memory to registers once,
// with no panel. Each load is paired with the prefetch of a later one.
#pragma once

#include "backend/cpu/matmul/epilogue.h"
#include "backend/cpu/matmul/weights.h"
#include "backend/cpu/tile/pack.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// The block's rows as cells, and zeros after each row and in the rows after them.
inline void PackFewRows(const MatmulProblem& problem, const MatmulBlock& block, int64_t padded_rows, float* to,
                        int64_t pitch) {
  const BlockRows left(problem.left, problem, block);
  const int64_t depth = problem.depth();
  for (int64_t row = 0; row < padded_rows; ++row, to += pitch) {
    const bool real = row < block.rows && depth > 0;
    std::fill(to + (real ? depth / kCellDepth : 0), to + pitch, 0.0F);
    if (!real) continue;
    const std::byte* start = left.At(row, 0);
    PackAlongRows({{&start, 1}, depth, left.stride(), left.type()}, to, 0);
  }
}

// The ragged edge of a patch of weights, filled up with zeros. All but `runs` count bytes.
template <int64_t kRuns, int64_t kLength>
HWY_NOINLINE void PadWeights(const std::byte* from, int64_t step, int64_t runs, int64_t length,
                             std::array<std::byte, kRuns * kLength>& to) {
  to.fill({});
  for (int64_t run = 0; run < std::min(runs, kRuns); ++run) {
    std::memcpy(&to[run * kLength], from + run * step, std::min(length, kLength));
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
