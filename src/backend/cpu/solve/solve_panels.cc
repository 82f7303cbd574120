#include "backend/cpu/simd/elements.h"
#include "backend/cpu/solve/kernels.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// The columns from `first` of one system, whose unknowns stay dense in `known` for the rows below.
template <int kVectors>
void SolveStrip(const SolveProblem& problem, int64_t system, int64_t first, float* known) {
  const auto row_of = [&](const MatrixBatch& matrices, int64_t row, int64_t column) {
    const int64_t start = problem.rows.StartOf(matrices.batch, system);
    return reinterpret_cast<float*>(matrices.batch.data) + matrices.At(start, row, column);
  };
  const int64_t step = problem.lower.column_stride;
  for (int64_t row = 0; row < problem.order; ++row) {
    std::array<Floats, kVectors> rest;
    FOOTHILL_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const int64_t column = first + vector * kLanes;
      rest[vector] =
          LoadSome(row_of(problem.right, row, column), problem.right.column_stride, problem.columns - column);
    }
    const float* weights = row_of(problem.lower, row, 0);
    for (int64_t earlier = 0; earlier < row; ++earlier) {
      const Floats weight = Splat(weights[earlier * step]);
      FOOTHILL_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        rest[vector] = hn::NegMulAdd(weight, Load(known + (earlier * kVectors + vector) * kLanes), rest[vector]);
      }
    }
    const Floats diagonal = Splat(problem.unit_diagonal ? 1 : weights[row * step]);
    FOOTHILL_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const int64_t column = first + vector * kLanes;
      const Floats unknowns = rest[vector] / diagonal;
      Store(unknowns, known + (row * kVectors + vector) * kLanes);
      StoreSome(unknowns, row_of(problem.solution, row, column), problem.solution.column_stride,
                problem.columns - column);
    }
  }
}

}  // namespace

void SolvePanels(const SolveProblem& problem, int64_t first, int64_t end) {
  constexpr int kWide = 4;
  float* known = ScratchBuffers<1>({problem.order * kWide * kLanes})[0];
  const int64_t per_system = CeilDiv(problem.columns, kSolvedColumns);
  for (int64_t panel = first; panel < end; ++panel) {
    int64_t column = panel % per_system * kSolvedColumns;
    const int64_t last = std::min(column + kSolvedColumns, problem.columns);
    for (; column + (kWide - 1) * kLanes < last; column += kWide * kLanes) {
      SolveStrip<kWide>(problem, panel / per_system, column, known);
    }
    for (; column < last; column += kLanes) SolveStrip<1>(problem, panel / per_system, column, known);
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
