#include <memory>

#include "core/attention_grad_problem.h"
#include "core/error.h"
#include "ops/block_sparse_attention/problem_reader.h"

namespace foothill {
namespace {

AttentionGradProblem ReadGradProblem(const BlockSparseAttentionGradArguments& arguments, const Policy& policy) {
  BlockSparseAttentionArguments forward = arguments.forward;
  forward.lse_flag = 1;
  const TensorView& output_grad = Required(arguments.output_grad, "dout");
  const TensorView& query = Required(forward.query, "query");
  const TensorView& key = Required(forward.key, "key");
  const TensorView& value = Required(forward.value, "value");
  const TensorView& output = Required(forward.output, "attentionOut");
  const TensorView& lse = Required(forward.lse, "softmaxLse");
  const TensorView& query_grad = Required(arguments.query_grad, "dq");
  const TensorView& key_grad = Required(arguments.key_grad, "dk");
  const TensorView& value_grad = Required(arguments.value_grad, "dv");
  if (forward.block_table) Refuse("blockTable is given, but paged keys have no backward pass");

  AttentionGradProblem problem;
  problem.forward = ReadBlockSparseProblem(forward, policy, Pass::kBackward);
  const Layout layout = ParseLayout(Required(forward.query_layout, "qInputLayout"), "qInputLayout");
  const auto like = [&](const TensorView& grad, std::string_view name, const TensorView& of, std::string_view rule) {
    CheckType(grad, name, of.type);
    CheckShape(grad, name, of.shape, rule);
    if (&grad != &output_grad) CheckWritable(grad, name);
    return HeadsOf(grad, layout);
  };
  problem.output_grad = like(output_grad, "dout", query, "the shape of query");
  problem.query_grad = like(query_grad, "dq", query, "the shape of query");
  problem.key_grad = like(key_grad, "dk", key, "the shape of key");
  problem.value_grad = like(value_grad, "dv", value, "the shape of value");
  if (!output_grad.contiguous() || !output.contiguous() || !lse.contiguous()) {
    policy.Unportable("dout, attentionOut or softmaxLse is strided, which Ascend may refuse");
  }
  if (layout == Layout::kTnd) {
    const Sequence& last = problem.forward.sequences.back();
    problem.spare_keys = key.shape[0] - last.first_key - last.keys;
  } else {
    problem.key_rows = key.shape[TokenAxis(layout)];
  }
  return problem;
}

}  // namespace

Plan PlanBlockSparseAttentionGrad(const BlockSparseAttentionGradArguments& arguments, const Policy& policy,
                                  Backend& backend) {
  enum : uint8_t {
    kOutputGrad,
    kQuery,
    kKey,
    kValue,
    kOutput,
    kLse,
    kBlockMask,
    kTokenMask,
    kQueryGrad,
    kKeyGrad,
    kValueGrad
  };
  const auto problem = std::make_shared<const AttentionGradProblem>(ReadGradProblem(arguments, policy));
  const BlockSparseAttentionArguments& forward = arguments.forward;

  Plan plan;
  plan.call = policy.call;
  plan.operands = {{"dout", arguments.output_grad},
                   {"query", forward.query},
                   {"key", forward.key},
                   {"value", forward.value},
                   {"attentionOut", forward.output},
                   {"softmaxLse", forward.lse},
                   {"blockSparseMask", forward.block_mask},
                   {"attenMask", forward.token_mask},
                   {"dq", arguments.query_grad, true},
                   {"dk", arguments.key_grad, true},
                   {"dv", arguments.value_grad, true}};
  if (Required(forward.query, "query").empty() && Required(forward.key, "key").empty()) return plan;
  plan.kernel = backend.KernelName(problem->forward.input_type);
  plan.work = [problem](const Launch& launch) {
    AttentionGradProblem bound = *problem;
    bound.output_grad.data = launch.Data(kOutputGrad);
    bound.forward.query.data = launch.Data(kQuery);
    bound.forward.key.data = launch.Data(kKey);
    bound.forward.value.data = launch.Data(kValue);
    bound.forward.output.data = launch.Data(kOutput);
    bound.forward.lse.data = launch.Data(kLse);
    bound.forward.blocks.kept.data = launch.Data(kBlockMask);
    bound.forward.mask.values.data = launch.Data(kTokenMask);
    bound.query_grad.data = launch.Data(kQueryGrad);
    bound.key_grad.data = launch.Data(kKeyGrad);
    bound.value_grad.data = launch.Data(kValueGrad);
    launch.queue.AttentionGrad(bound);
  };
  return plan;
}

}  // namespace foothill
