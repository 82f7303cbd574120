// CUB's reductions take contiguous segments, and its scan of floats does not give the same bits on each run.
#include "backend/cuda/rows/launches.h"
#include "backend/cuda/rows/row_runs.cuh"
#include "backend/reduce/reducers.h"

namespace foothill::cuda {
namespace {

// Where there are too few rows to fill a GPU, each is cut into segments, and a second launch merges their states.
template <class Reducer>
struct SegmentedRows {
  ReduceProblem problem;
  Reducer reducer;
  int64_t segments = 1;
  int64_t segment_length = 0;
  Reducer::State* states = nullptr;  // [segments, rows], if there are several
  bool merges_states = false;
};

template <class Reducer>
__global__ void ReduceByTeams(const __grid_constant__ ForTeams<SegmentedRows<Reducer>> arguments) {
  const SegmentedRows<Reducer>& work = arguments.work;
  const Rows& rows = work.problem.rows;
  const Team team(arguments.team_size);
  const auto merge = [](auto a, auto b) { return Reducer::Merge(a, b); };
  team.ForEachUnit(rows.count() * (work.merges_states ? 1 : work.segments), [&](int64_t unit) {
    const int64_t row = unit % rows.count();
    auto state = Reducer::Start();
    if (work.merges_states) {
      for (int64_t segment = team.member(); segment < work.segments; segment += team.size()) {
        state = merge(state, work.states[segment * rows.count() + row]);
      }
    } else {
      const OperandRow<typename Reducer::Input> input(rows, work.problem.input, row);
      const int64_t first = unit / rows.count() * work.segment_length;
      const int64_t end = Least(first + work.segment_length, rows.length());
      team.ForEachRun(first, end, [&](int64_t column) {
        const auto values = input.Read(column);
        ForEachInRun(end - column, [&](int index) {
          state = merge(state, work.reducer.Lift(values.elements[index], column + index));
        });
      });
    }
    state = team.Merged(state, Reducer::Start(), merge);
    if (team.member() != 0) return;
    if (work.segments > 1 && !work.merges_states) {
      work.states[unit] = state;
    } else {
      StoreValue(work.reducer.Finish(state), work.problem.output, rows.StartOf(work.problem.output, row));
    }
  });
}

template <class Reducer>
void LaunchReducer(const Reducer& reducer, const ReduceProblem& problem, const GpuStream& stream) {
  constexpr int64_t kEnoughThreads = 1 << 18;
  constexpr int64_t kFewestPerThread = 8 * kRowRun;
  const int64_t count = problem.rows.count();
  const int64_t length = problem.rows.length();
  const int team_size = TeamSizeFor(problem.rows, problem.input, /*enough=*/kWarpSize);
  SegmentedRows<Reducer> work{problem, reducer};
  work.segments = std::max<int64_t>(std::min(kEnoughThreads / count, length / kFewestPerThread) / team_size, 1);
  work.segment_length = RoundUp(CeilDiv(length, work.segments), kRowRun);
  const StreamBuffer states =
      work.segments > 1 ? AllocateOn(stream, work.segments * count * sizeof *work.states) : nullptr;
  work.states = reinterpret_cast<Reducer::State*>(states.get());
  LaunchTeams(ReduceByTeams<Reducer>, work, count * work.segments, team_size, stream);
  if (work.segments == 1) return;
  work.merges_states = true;
  LaunchTeams(ReduceByTeams<Reducer>, work, count, work.segments < kWarpSize ? 1 : kWarpSize, stream);
}

// A member writes only the columns that it reads, so the output may be the input.
template <class Sum>
__global__ void ScanByTeams(const __grid_constant__ ForTeams<ScanProblem> arguments) {
  const ScanProblem& problem = arguments.work;
  const Rows& rows = problem.rows;
  const Team team(arguments.team_size);
  const auto merge = [](auto a, auto b) { return Sum::Merge(a, b); };
  team.ForEachUnit(rows.count(), [&](int64_t row) {
    const OperandRow<typename Sum::Input> input(rows, problem.input, row);
    const OperandRow<typename Sum::Result> output(rows, problem.output, row);
    auto carried = Sum::Start();
    for (int64_t first = 0; first < rows.length(); first += team.size() * kRowRun) {
      const int64_t column = first + team.member() * kRowRun;
      auto values = input.Read(column);
      auto sum = Sum::Start();
      ForEachInRun(kRowRun, [&](int index) { sum = merge(sum, Sum::Lift(values.elements[index], 0)); });
      const auto prefix = team.Scanned(sum, Sum::Start(), merge);
      sum = merge(carried, prefix.before);
      carried = merge(carried, prefix.total);
      ForEachInRun(kRowRun, [&](int index) {
        sum = merge(sum, Sum::Lift(values.elements[index], 0));
        values.elements[index] = Sum().Finish(sum);
      });
      output.Write(values, column);
    }
  });
}

}  // namespace

void RunReduce(const ReduceProblem& problem, const GpuStream& stream) {
  reducers::WithReducer(problem, [&](const auto& reducer) { LaunchReducer(reducer, problem, stream); });
}

void RunScan(const ScanProblem& problem, const GpuStream& stream) {
  LaunchTeams(IsFloat(problem.output.type) ? ScanByTeams<reducers::RealSum> : ScanByTeams<reducers::IntegerSum>,
              problem, problem.rows.count(), TeamSizeFor(problem.rows, problem.input), stream);
}

}  // namespace foothill::cuda
