#include "ops/block_sparse_attention/block_sparse_attention.h"

#include <memory>

#include "core/error.h"
#include "ops/block_sparse_attention/problem_reader.h"

namespace foothill {

Plan PlanBlockSparseAttention(const BlockSparseAttentionArguments& arguments, const Policy& policy, Backend& backend) {
  enum : uint8_t { kQuery, kKey, kValue, kBlockMask, kTokenMask, kBlockTable, kOutput, kLse };
  const auto problem =
      std::make_shared<const AttentionProblem>(ReadBlockSparseProblem(arguments, policy, Pass::kForward));

  Plan plan;
  plan.call = policy.call;
  plan.operands = {{"query", arguments.query},
                   {"key", arguments.key},
                   {"value", arguments.value},
                   {"blockSparseMask", arguments.block_mask},
                   {"attenMask", arguments.token_mask},
                   {"blockTable", arguments.block_table},
                   {"attentionOut", arguments.output, true},
                   {"softmaxLse", arguments.lse_flag == 1 ? arguments.lse : std::nullopt, true}};
  if (Required(arguments.query, "query").empty()) return plan;
  plan.kernel = backend.KernelName(problem->input_type);
  plan.workspace_bytes = backend.AttentionWorkspace(*problem);
  plan.work = [problem](const Launch& launch) {
    AttentionProblem bound = *problem;
    bound.query.data = launch.Data(kQuery);
    bound.key.data = launch.Data(kKey);
    bound.value.data = launch.Data(kValue);
    bound.blocks.kept.data = launch.Data(kBlockMask);
    bound.mask.values.data = launch.Data(kTokenMask);
    bound.pages.table = launch.Data(kBlockTable);
    bound.output.data = launch.Data(kOutput);
    bound.lse.data = launch.Data(kLse);
    launch.kernel = launch.queue.Attention(bound, launch.workspace);
  };
  return plan;
}

}  // namespace foothill
