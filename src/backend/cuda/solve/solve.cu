#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/teams.cuh"

namespace foothill::cuda {
namespace {

// A team takes one column of a right-hand side. Each unknown is read only by the member that wrote it.
__global__ void SolveByTeams(const __grid_constant__ ForTeams<SolveProblem> arguments) {
  const SolveProblem& problem = arguments.work;
  const Team team(arguments.team_size);
  team.ForEachUnit(problem.rows.count() * problem.columns, [&](int64_t unit) {
    const auto matrix_of = [&](const MatrixBatch& matrices) {
      const int64_t start = problem.rows.StartOf(matrices.batch, unit / problem.columns);
      return [&matrices, start](int64_t row, int64_t column) -> float& {
        return reinterpret_cast<float*>(matrices.batch.data)[matrices.At(start, row, column)];
      };
    };
    const auto lower = matrix_of(problem.lower);
    const auto right = matrix_of(problem.right);
    const auto solution = matrix_of(problem.solution);
    const int64_t column = unit % problem.columns;
    for (int64_t row = 0; row < problem.order; ++row) {
      float known = 0;
      for (int64_t earlier = team.member(); earlier < row; earlier += team.size()) {
        known += lower(row, earlier) * solution(earlier, column);
      }
      known = team.Sum(known);
      if (team.member() != (row & (team.size() - 1))) continue;
      solution(row, column) = (right(row, column) - known) / (problem.unit_diagonal ? 1 : lower(row, row));
    }
  });
}

}  // namespace

void RunSolve(const SolveProblem& problem, const GpuStream& stream) {
  const int64_t units = problem.rows.count() * problem.columns;
  LaunchTeams(SolveByTeams, problem, units, problem.order < kWarpSize || units >= 1 << 14 ? 1 : kWarpSize, stream);
}

}  // namespace foothill::cuda
