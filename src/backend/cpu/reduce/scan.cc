#include "backend/cpu/rows/row_kernel.h"
#include "backend/reduce/reducers.h"

namespace foothill::cpu {
namespace {

constexpr int64_t kScannedPiece = 1024;

template <class Sum>
void ScanEachRow(const ScanProblem& problem, int64_t first, int64_t end) {
  PieceBuffers buffers(2, kScannedPiece);
  RowReader<typename Sum::Input> input(problem.rows, problem.input, buffers);
  const RowWriter<typename Sum::Result> output(problem.rows, problem.output, buffers);
  for (int64_t row = first; row < end; ++row) {
    auto sum = Sum::Start();
    ForEachPiece(0, problem.rows.length(), kScannedPiece, [&](Piece piece) {
      const auto* values = input.Read(row, piece);
      auto* results = output.Target(row, piece);
      for (int64_t column = 0; column < piece.count; ++column) {
        sum = Sum::Merge(sum, Sum::Lift(values[column], column));
        results[column] = Sum().Finish(sum);
      }
      output.Commit(row, piece, results);
    });
  }
}

// The units are blocks of rows that lie side by side, and advance together. Each row is summed in the same order.
template <class Sum>
void ScanByColumns(const ScanProblem& problem, int64_t first, int64_t end) {
  const Rows columns = problem.rows.Transposed();
  PieceBuffers buffers(3, kScannedPiece);
  RowReader<typename Sum::Input> input(columns, problem.input, buffers);
  const RowWriter<typename Sum::Result> output(columns, problem.output, buffers);
  auto* const sums = buffers.Take<typename Sum::State>();
  ForEachPiece(first * kScannedPiece, std::min(end * kScannedPiece, columns.length()), kScannedPiece, [&](Piece block) {
    std::fill_n(sums, block.count, Sum::Start());
    for (int64_t column = 0; column < columns.count(); ++column) {
      const auto* values = input.Read(column, block);
      auto* results = output.Target(column, block);
      for (int64_t row = 0; row < block.count; ++row) {
        sums[row] = Sum::Merge(sums[row], Sum::Lift(values[row], column));
        results[row] = Sum().Finish(sums[row]);
      }
      output.Commit(column, block, results);
    }
  });
}

template <class Sum>
Prepared PrepareScanOf(const ScanProblem& problem) {
  const Rows& rows = problem.rows;
  if (rows.count() < kPieceGrain || !rows.LieSideBySide(problem.input))
    return MakeRowKernel(problem, "scan", ScanEachRow<Sum>);
  return MakeRowKernel(problem, "scan", ScanByColumns<Sum>, CeilDiv(rows.count(), kScannedPiece),
                       kScannedPiece * rows.length());
}

}  // namespace

Prepared Prepare(const ScanProblem& problem) {
  return IsFloat(problem.output.type) ? PrepareScanOf<reducers::RealSum>(problem)
                                      : PrepareScanOf<reducers::IntegerSum>(problem);
}

}  // namespace foothill::cpu
