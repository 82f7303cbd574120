// Each pass reads the row again, from the caches. A member writes only the columns that it reads, so an output may be
// an input.
#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/row_runs.cuh"

namespace foothill::cuda {
namespace {

using FloatRow = OperandRow<float>;

// The sum of term(element) over a row.
template <class Term>
FOOTHILL_DEVICE float SumOverRow(const Team& team, const FloatRow& row, int64_t length, const Term& term) {
  float sum = 0;
  team.ForEachRun(0, length, [&](int64_t column) {
    const Floats values = row.Read(column);
    float of_run = 0;
    ForEachInRun(length - column, [&](int index) { of_run += term(values.elements[index]); });
    sum += of_run;
  });
  return team.Sum(sum);
}

template <class Merge>
FOOTHILL_DEVICE void MergeRunOf(const FloatRow& row, int64_t column, Floats& values, const Merge& merge) {
  if (!row.present()) return;
  const Floats others = row.Read(column);
  ForEachInRun(kRowRun,
               [&](int index) { values.elements[index] = merge(values.elements[index], others.elements[index]); });
}

__global__ void NormaliseByTeams(const __grid_constant__ ForTeams<NormProblem> arguments) {
  const NormProblem& problem = arguments.work;
  const Rows& rows = problem.rows;
  const int64_t length = rows.length();
  const Team team(arguments.team_size);
  const auto add = [](float a, float b) { return a + b; };
  team.ForEachUnit(rows.count(), [&](int64_t row) {
    const bool adds = problem.sum.data != nullptr;
    const FloatRow x(rows, adds ? problem.sum : problem.input, row);
    if (adds) {
      const FloatRow input(rows, problem.input, row);
      const FloatRow addend(rows, problem.addend, row);
      team.ForEachRun(0, length, [&](int64_t column) {
        Floats values = input.Read(column);
        MergeRunOf(addend, column, values, add);
        x.Write(values, column);
      });
    }
    const auto count = static_cast<float>(length > 0 ? length : 1);
    const float mean = problem.centres ? SumOverRow(team, x, length, [](float value) { return value; }) / count : 0;
    const float squares = SumOverRow(team, x, length, [&](float value) { return (value - mean) * (value - mean); });
    const float rstd = 1 / sqrtf(squares / static_cast<float>(length) + static_cast<float>(problem.epsilon));

    const FloatRow scale(rows, problem.scale, row);
    const FloatRow shift(rows, problem.shift, row);
    const FloatRow output(rows, problem.output, row);
    team.ForEachRun(0, length, [&](int64_t column) {
      Floats values = x.Read(column);
      ForEachInRun(kRowRun, [&](int index) { values.elements[index] = (values.elements[index] - mean) * rstd; });
      MergeRunOf(scale, column, values, [](float a, float b) { return a * b; });
      MergeRunOf(shift, column, values, add);
      output.Write(values, column);
    });
    if (team.member() != 0) return;
    StoreStatistic(mean, rows, problem.mean, row);
    StoreStatistic(rstd, rows, problem.rstd, row);
  });
}

__global__ void SoftmaxByTeams(const __grid_constant__ ForTeams<SoftmaxProblem> arguments) {
  const SoftmaxProblem& problem = arguments.work;
  const Rows& rows = problem.rows;
  const int64_t length = rows.length();
  const Team team(arguments.team_size);
  team.ForEachUnit(rows.count(), [&](int64_t row) {
    const FloatRow input(rows, problem.input, row);
    float greatest = -kInfinity;  // it passes over a NaN, which the sum does not
    team.ForEachRun(0, length, [&](int64_t column) {
      const Floats values = input.Read(column);
      ForEachInRun(length - column, [&](int index) { greatest = fmaxf(greatest, values.elements[index]); });
    });
    greatest = team.Merged(greatest, -kInfinity, [](float a, float b) { return fmaxf(a, b); });
    const float sum = SumOverRow(team, input, length, [&](float value) { return expf(value - greatest); });
    const float log_sum = logf(sum);
    const float factor = 1 / sum;

    const FloatRow labels(rows, problem.labels, row);
    const FloatRow output(rows, problem.output, row);
    float loss = 0;
    team.ForEachRun(0, length, [&](int64_t column) {
      Floats values = input.Read(column);
      const Floats wanted = labels.present() ? labels.Read(column) : Floats{};
      ForEachInRun(length - column, [&](int index) {
        const float below = values.elements[index] - greatest;
        loss -= wanted.elements[index] * (below - log_sum);
        values.elements[index] =
            problem.form == SoftmaxForm::kLog ? below - log_sum : expf(below) * factor - wanted.elements[index];
      });
      output.Write(values, column);
    });
    if (problem.form != SoftmaxForm::kCrossEntropy) return;
    loss = team.Sum(loss);
    if (team.member() == 0) StoreStatistic(loss, rows, problem.loss, row);
  });
}

}  // namespace

void RunNorm(const NormProblem& problem, const GpuStream& stream) {
  LaunchTeams(NormaliseByTeams, problem, problem.rows.count(), TeamSizeFor(problem.rows, problem.input), stream);
}

void RunSoftmax(const SoftmaxProblem& problem, const GpuStream& stream) {
  LaunchTeams(SoftmaxByTeams, problem, problem.rows.count(), TeamSizeFor(problem.rows, problem.input), stream);
}

}  // namespace foothill::cuda
