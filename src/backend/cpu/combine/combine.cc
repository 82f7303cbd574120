#include "backend/cpu/combine/combine.h"

#include <algorithm>
#include <array>

#include "backend/cpu/prepare.h"
#include "core/arithmetic.h"

namespace foothill::cpu {
namespace {

constexpr std::array kSpanReducers = {FOOTHILL_FLOAT_TARGETS(FOOTHILL_KERNEL_ADDRESS, ReduceOneSpan)};

void RunCombine(const CombineProblem& problem, const Workers& workers) {
  constexpr int64_t kTaskElements = 512 << 10;
  const int64_t rows = problem.output.shape[1];
  const int64_t columns = problem.output.shape[2];
  const int64_t row_spans = CeilDiv(columns, ReduceSpan::kLongest);
  const int64_t spans = problem.output.shape[0] * rows * row_spans;
  const int64_t task_spans = CeilDiv(kTaskElements, CeilDiv(columns, row_spans) * std::ssize(problem.sources));
  auto* const reduce = kSpanReducers[VectorTarget().index];
  workers.ParallelFor(CeilDiv(spans, task_spans), [&](int64_t task) {
    for (int64_t span = task * task_spans; span < std::min((task + 1) * task_spans, spans); ++span) {
      const int64_t row = span / row_spans;
      const int64_t first = span % row_spans * ReduceSpan::kLongest;
      reduce(problem, {row / rows, row % rows, first, std::min(ReduceSpan::kLongest, columns - first)});
    }
  });
}

}  // namespace

Prepared Prepare(CombineProblem problem) { return MakeKernel<Workers>(std::move(problem), "reduce", 0, RunCombine); }

}  // namespace foothill::cpu
