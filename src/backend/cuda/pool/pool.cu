#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/row_runs.cuh"

namespace foothill::cuda {
namespace {

// A team for each output pixel.
__global__ void PoolByTeams(const __grid_constant__ ForTeams<PoolProblem> arguments) {
  const PoolProblem& problem = arguments.work;
  const PoolAxis& height = problem.height;
  const PoolAxis& width = problem.width;
  const Team team(arguments.team_size);
  const float none = problem.averages ? 0 : -kInfinity;
  const auto merge = [&](float a, float b) { return problem.averages ? a + b : a > b || std::isnan(a) ? a : b; };
  team.ForEachUnit(problem.rows.count() * height.output_size * width.output_size, [&](int64_t unit) {
    const int64_t x = unit % width.output_size;
    const int64_t y = unit / width.output_size % height.output_size;
    const int64_t plane = unit / width.output_size / height.output_size;
    const PoolWindow lines = height.WindowOf(y);
    const PoolWindow columns = width.WindowOf(x);
    const int64_t start = problem.rows.StartOf(problem.input, plane);
    float pixel = none;
    for (int64_t line = lines.first; line < lines.end; ++line) {
      for (int64_t column = columns.first + team.member(); column < columns.end; column += team.size()) {
        const int64_t offset = start + line * height.input_stride + column * width.input_stride;
        pixel = merge(pixel, LoadFloat(problem.input.data, offset, problem.input.type));
      }
    }
    pixel = team.Merged(pixel, none, merge);
    if (team.member() != 0) return;
    StoreValue(problem.averages ? pixel / problem.DivisorOf(lines, columns) : pixel, problem.output,
               problem.rows.StartOf(problem.output, plane) + y * height.output_stride + x * width.output_stride);
  });
}

}  // namespace

void RunPool(const PoolProblem& problem, const GpuStream& stream) {
  LaunchTeams(PoolByTeams, problem, problem.rows.count() * problem.height.output_size * problem.width.output_size,
              problem.width.kernel < kWarpSize / 2 ? 1 : kWarpSize, stream);
}

}  // namespace foothill::cuda
