// Compiled once: with float64 sums in SSE2 or NEON, memory is already the limit.
#include <array>
#include <span>
#include <vector>

#include "backend/cpu/prepare.h"
#include "backend/cpu/rows/pieces.h"
#include "backend/reduce/reducers.h"

namespace foothill::cpu {
namespace {

constexpr int64_t kReducedPiece = 1024;

// A task reduces one segment of a block of rows. The shape alone decides both, so no thread count changes a result.
struct ReductionTasks {
  static constexpr int64_t kEnough = 128;

  explicit ReductionTasks(const ReduceProblem& problem) {
    const int64_t count = problem.rows.count();
    const int64_t length = problem.rows.length();
    by_columns = length < kPieceGrain || (count >= kPieceGrain && problem.rows.LieSideBySide(problem.input));
    block_rows = std::min({count, kReducedPiece, by_columns ? count : CeilDiv(kRowTaskElements, length)});
    blocks = CeilDiv(count, block_rows);
    segments = std::max<int64_t>(std::min(kEnough / blocks, block_rows * length / kRowTaskElements), 1);
    segment_length = RoundUp(CeilDiv(length, segments), kPieceGrain);
  }

  bool by_columns;  // a block's rows advance together, a column at a time
  int64_t block_rows;
  int64_t blocks;
  int64_t segments;
  int64_t segment_length;
};

template <class Reducer>
class RowReduction {
 public:
  using State = Reducer::State;
  using States = std::array<State, kReducedPiece>;

  RowReduction(const Reducer& reducer, const ReduceProblem& problem)
      : reducer_(reducer), problem_(problem), columns_(problem.rows.Transposed()), tasks_(problem) {}

  void Run(const Workers& workers) const {
    const int64_t count = problem_.rows.count();
    std::vector<States> partial(tasks_.segments > 1 ? tasks_.blocks * tasks_.segments : 0);
    const auto block_at = [&](int64_t block) {
      return Piece{block * tasks_.block_rows, std::min(tasks_.block_rows, count - block * tasks_.block_rows)};
    };
    workers.ParallelFor(tasks_.blocks * tasks_.segments, [&](int64_t task) {
      const Piece block = block_at(task / tasks_.segments);
      const int64_t first = task % tasks_.segments * tasks_.segment_length;
      const int64_t end = std::min(first + tasks_.segment_length, problem_.rows.length());
      States states;
      tasks_.by_columns ? ReduceByColumns(block, first, end, states) : ReduceEachRow(block, first, end, states);
      if (partial.empty()) return Finish(block, states);
      std::copy_n(states.begin(), block.count, partial[task].begin());
    });
    for (int64_t task = 0; task < std::ssize(partial); task += tasks_.segments) {
      const Piece block = block_at(task / tasks_.segments);
      States& states = partial[task];
      for (const States& later : std::span(partial).subspan(task + 1, tasks_.segments - 1)) {
        for (int64_t row = 0; row < block.count; ++row) states[row] = reducer_.Merge(states[row], later[row]);
      }
      Finish(block, states);
    }
  }

 private:
  static constexpr int kChains = 8;

  void ReduceEachRow(Piece block, int64_t first, int64_t end, States& states) const {
    const Reducer reducer = reducer_;
    PieceBuffers buffers(1, kReducedPiece);
    RowReader<typename Reducer::Input> input(problem_.rows, problem_.input, buffers);
    for (int64_t row = 0; row < block.count; ++row) {
      std::array<State, kChains> chains;
      chains.fill(reducer.Start());
      State rest = reducer.Start();
      for (int64_t done = first; done < end; done += kReducedPiece) {
        const int64_t count = std::min(kReducedPiece, end - done);
        const auto* values = input.Read(block.first + row, {done, count});
        int64_t column = 0;
        for (; column + kChains <= count; column += kChains) {
#pragma GCC unroll 8
          for (int chain = 0; chain < kChains; ++chain) {
            chains[chain] = reducer.Merge(chains[chain], reducer.Lift(values[column + chain], done + column + chain));
          }
        }
        for (; column < count; ++column) rest = reducer.Merge(rest, reducer.Lift(values[column], done + column));
      }
      for (const State& chain : chains) rest = reducer.Merge(rest, chain);
      states[row] = rest;
    }
  }

  void ReduceByColumns(Piece block, int64_t first, int64_t end, States& __restrict states) const {
    const Reducer reducer = reducer_;
    PieceBuffers buffers(1, kReducedPiece);
    RowReader<typename Reducer::Input> input(columns_, problem_.input, buffers);
    const int64_t padded = block.padded();
    std::fill_n(states.begin(), padded, reducer.Start());
    for (int64_t column = first; column < end; ++column) {
      const auto* values = input.Read(column, block);
      for (int64_t row = 0; row < padded; ++row)
        states[row] = reducer.Merge(states[row], reducer.Lift(values[row], column));
    }
  }

  void Finish(Piece block, const States& states) const {
    PieceBuffers buffers(1, kReducedPiece);
    const RowWriter<typename Reducer::Result> output(columns_, problem_.output, buffers);
    auto* results = output.Target(0, block);
    for (int64_t row = 0; row < block.count; ++row) results[row] = reducer_.Finish(states[row]);
    output.Commit(0, block, results);
  }

  Reducer reducer_;
  const ReduceProblem& problem_;
  Rows columns_;
  ReductionTasks tasks_;
};

}  // namespace

Prepared Prepare(const ReduceProblem& problem) {
  return MakeKernel<Workers>(problem, "reduce", 0, [](const ReduceProblem& bound, const Workers& workers) {
    reducers::WithReducer(bound, [&](const auto& reducer) { RowReduction(reducer, bound).Run(workers); });
  });
}

}  // namespace foothill::cpu
