#include "backend/cost.h"

#include <algorithm>
#include <vector>

#include "core/arithmetic.h"

namespace foothill {
namespace {

// The scores of one head that the band keeps, among these queries and keys.
int64_t ScoresInBand(const Band& band, const Sequence& sequence, Lengths first, Lengths end) {
  int64_t scores = 0;
  for (int64_t query = first.queries; query < end.queries; ++query) {
    const int64_t diagonal = band.Diagonal(sequence, query);
    scores += std::max<int64_t>(
        std::min(diagonal + band.after + 1, end.keys) - std::max(diagonal - band.before, first.keys), 0);
  }
  return scores;
}

// Those that the band and the block mask keep. What hides part of a block is not looked at.
double KeptScores(const AttentionProblem& problem, Queue& queue) {
  const BlockMask& blocks = problem.blocks;
  const Lengths longest = LongestOf(problem.sequences);
  const Lengths size = blocks.present ? Lengths{blocks.queries, blocks.keys} : longest;
  if (longest.queries == 0 || longest.keys == 0) return 0;

  const HeadsView& kept = blocks.kept;
  const TensorView mask{kept.data,
                        DType::kUint8,
                        {std::ssize(problem.sequences), problem.heads, CeilDiv(longest.queries, size.queries),
                         CeilDiv(longest.keys, size.keys)},
                        {kept.sequence_stride, kept.head_stride, kept.token_stride, kept.feature_stride}};
  std::vector<std::byte> flags(blocks.present ? mask.extent().size() : 0);
  if (blocks.present) queue.Copy(flags.data(), mask.extent().data(), flags.size());
  queue.Finish();
  const auto heads_that_keep = [&](int64_t sequence, int64_t row, int64_t column) {
    if (!blocks.present) return problem.heads;
    const int64_t first = mask.data - mask.extent().data() + column * kept.feature_stride;
    int64_t count = 0;
    for (int64_t head = 0; head < problem.heads; ++head) {
      if (flags[first + kept.Offset(sequence, head, row)] != std::byte{0}) ++count;
    }
    return count;
  };

  double scores = 0;
  for (int64_t index = 0; index < std::ssize(problem.sequences); ++index) {
    const Sequence& sequence = problem.sequences[index];
    for (int64_t row = 0; row < CeilDiv(sequence.queries, size.queries); ++row) {
      for (int64_t column = 0; column < CeilDiv(sequence.keys, size.keys); ++column) {
        const Lengths first{row * size.queries, column * size.keys};
        const Lengths end{first.queries + std::min(size.queries, sequence.queries - first.queries),
                          first.keys + std::min(size.keys, sequence.keys - first.keys)};
        scores += static_cast<double>(heads_that_keep(index, row, column)) *
                  static_cast<double>(ScoresInBand(problem.band, sequence, first, end));
      }
    }
  }
  return scores;
}

Cost Writes(const char* work, const TensorView& view) {
  return {.work = work, .bytes = view.elements() * SizeOf(view.type)};
}

Cost CostOf(const AttentionProblem& problem, Queue& queue) {
  return {"attention", 2.0 * static_cast<double>(problem.key_size + problem.value_size) * KeptScores(problem, queue)};
}

// Three products over the keys' features, the scores among them, and two over the values'.
Cost CostOf(const AttentionGradProblem& problem, Queue& queue) {
  const AttentionProblem& forward = problem.forward;
  const auto features = static_cast<double>(3 * forward.key_size + 2 * forward.value_size);
  return {"attention backward", 2.0 * features * KeptScores(forward, queue)};
}

Cost CostOf(const FoldProblem& problem, Queue& /*queue*/) { return Writes("fold", problem.image); }
Cost CostOf(const UnfoldProblem& problem, Queue& /*queue*/) { return Writes("unfold", problem.windows); }

Cost CostOf(const MatmulProblem& problem, Queue& /*queue*/) {
  return {"matmul", 2.0 * static_cast<double>(problem.left.elements()) * static_cast<double>(problem.columns())};
}

Cost CostOf(const IndexProblem& problem, Queue& /*queue*/) {
  const int64_t slices = problem.kind == IndexProblem::Kind::kRepeat ? problem.picked_count : problem.index.elements();
  return {.work = "index", .bytes = slices * problem.to.elements() * SizeOf(problem.to.type)};
}

Cost CostOf(const ClearProblem& problem, Queue& /*queue*/) { return Writes("fill", problem.to); }
Cost CostOf(const CombineProblem& problem, Queue& /*queue*/) { return Writes("reduce", problem.output); }
Cost CostOf(const ConvertProblem& problem, Queue& /*queue*/) { return Writes("cast", problem.to); }
Cost CostOf(const CopyProblem& problem, Queue& /*queue*/) { return Writes("copy", problem.to); }
Cost CostOf(const ElementwiseProblem& problem, Queue& /*queue*/) { return Writes("elementwise", problem.output); }

Cost WritesRows(const char* work, const Rows& rows, const RowOperand& output, int64_t in_each) {
  return {.work = work, .bytes = rows.count() * in_each * SizeOf(output.type)};
}

template <class RowProblem>
Cost WritesRows(const char* work, const RowProblem& problem) {
  return WritesRows(work, problem.rows, problem.output, problem.rows.length());
}

Cost CostOf(const GateProblem& problem, Queue& /*queue*/) { return WritesRows("gate", problem); }
Cost CostOf(const NormProblem& problem, Queue& /*queue*/) { return WritesRows("norm", problem); }
Cost CostOf(const RotaryProblem& problem, Queue& /*queue*/) { return WritesRows("rotary", problem); }
Cost CostOf(const ScanProblem& problem, Queue& /*queue*/) { return WritesRows("scan", problem); }
Cost CostOf(const SoftmaxProblem& problem, Queue& /*queue*/) { return WritesRows("softmax", problem); }
Cost CostOf(const SortProblem& problem, Queue& /*queue*/) { return WritesRows("sort", problem); }

Cost CostOf(const ReduceProblem& problem, Queue& /*queue*/) {
  return WritesRows("reduce rows", problem.rows, problem.output, 1);
}

Cost CostOf(const PoolProblem& problem, Queue& /*queue*/) {
  return WritesRows("pool", problem.rows, problem.output, problem.height.output_size * problem.width.output_size);
}

Cost CostOf(const SolveProblem& problem, Queue& /*queue*/) {
  const auto unknowns = static_cast<double>(problem.rows.count() * problem.order * problem.columns);
  return {"solve", unknowns * static_cast<double>(problem.order)};
}

}  // namespace

Cost CostOf(const Kernel& kernel, const Addresses& addresses, Queue& queue) {
  const auto of_family = [&](const auto& problem) {
    return WithAddresses(problem, addresses, [&](const auto& bound) { return CostOf(bound, queue); });
  };
  return std::visit(of_family, kernel.problem);
}

}  // namespace foothill
