#include "backend/cpu/matmul/matmul.h"

#include <algorithm>
#include <array>

#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

constexpr std::array kBlockMultipliers = {FOOTHILL_REAL_TARGETS(FOOTHILL_KERNEL_ADDRESS, MultiplyBlock)};

// Blocks are as large as the threads allow: each reads all of its rows and all of its columns.
void RunMatmul(const MatmulProblem& problem, const Workers& workers) {
  constexpr int64_t kColumnUnit = 64;
  constexpr int64_t kMostBlockSums = 256 << 10;
  constexpr int64_t kLeastThreadWork = 2 << 20;  // multiply-adds; waking a thread costs about as much
  constexpr int64_t kRowsPerWeightRead = 16;     // a product with fewer rows is bound by reading the weights

  const int64_t columns = problem.columns();
  const int64_t rows = CeilDiv(problem.rows(), CeilDiv(problem.rows(), kMostBlockRows));
  const int64_t row_blocks = CeilDiv(problem.rows(), rows);
  const int64_t strips = problem.batch() * row_blocks;
  const int64_t units = CeilDiv(columns, kColumnUnit);
  const int64_t strip_work = std::max(rows, kRowsPerWeightRead) * problem.depth() * columns;
  const int64_t threads =
      std::clamp<int64_t>(strips * CeilDiv(strip_work, 1024) / (kLeastThreadWork / 1024), 1, workers.threads());

  // Few blocks must come out even over the threads. Many do so anyway.
  int64_t cuts = CeilDiv(units, kMostBlockSums / rows / kColumnUnit);
  while (cuts < units && strips * cuts < 8 * threads && strips * cuts % threads != 0) ++cuts;

  auto* const multiply = kBlockMultipliers[TargetFor(problem.left.type).index];
  const auto run = [&](int64_t item) {
    const int64_t strip = item / cuts;
    const int64_t first_row = strip % row_blocks * rows;
    const int64_t begin = item % cuts * units / cuts * kColumnUnit;
    const int64_t end = std::min((item % cuts + 1) * units / cuts * kColumnUnit, columns);
    multiply(problem, {strip / row_blocks, first_row, std::min(rows, problem.rows() - first_row), begin, end - begin});
  };
  if (threads > 1) {
    workers.ParallelFor(strips * cuts, run);
  } else {
    for (int64_t item = 0; item < strips * cuts; ++item) workers.ParallelFor(1, [&](int64_t) { run(item); });
  }
}

}  // namespace

Prepared Prepare(MatmulProblem problem) {
  const char* const name = TargetFor(problem.left.type).name;
  return MakeKernel<Workers>(std::move(problem), name, 0, RunMatmul);
}

}  // namespace foothill::cpu
