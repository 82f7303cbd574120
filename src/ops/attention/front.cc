#include "ops/attention/front.h"

#include <utility>

#include "core/error.h"
#include "core/vocabulary.h"
#include "ops/attention/masks.h"
#include "ops/attention/modifiers.h"
#include "ops/attention/sequences.h"

namespace foothill {
namespace {

void ReadAttentionTypes(const AttentionRequest& request, AttentionProblem& problem) {
  const DType type = problem.input_type = request.query.type;
  const bool quantized = type == DType::kInt8 && request.quantization.output_scales.data != nullptr;
  if (!IsHalf(type) && type != DType::kFloat32 && !quantized) {
    Refuse("{} is {}, expected {}, {} or {}", Named("query"), NameOf(type), NameOf(DType::kFloat16),
           NameOf(DType::kBfloat16), NameOf(DType::kFloat32));
  }
  CheckType(request.key, "key", type);
  CheckType(request.value, "value", type);
  problem.output_type = quantized && IsHalf(request.output.type) ? request.output.type : type;
}

void ReadAttentionInputs(const AttentionRequest& request, AttentionProblem& problem) {
  const TensorView& query = request.query;
  const TensorView& key = request.key;
  const TensorView& value = request.value;
  CheckLayoutRank(query, "query", request.layout);
  CheckLayoutRank(key, "key", request.key_layout);
  CheckLayoutRank(value, "value", request.key_layout);
  problem.heads = query.shape[HeadAxis(request.layout)];
  problem.kv_heads = key.shape[HeadAxis(request.key_layout)];
  problem.key_size = query.shape.back();
  problem.value_size = value.shape.back();
  if (std::min(problem.key_size, problem.value_size) < 1 ||
      std::max(problem.key_size, problem.value_size) > kLargestHeadSize) {
    Refuse("{} and {} have head sizes of {} and {}, expected 1 to {}", Named("query"), Named("value"), problem.key_size,
           problem.value_size, kLargestHeadSize);
  }
  if (problem.kv_heads == 0 || problem.heads % problem.kv_heads != 0) {
    Refuse("{} has {} heads, expected a multiple of {} = {}", Named("query"), problem.heads, Named("numKeyValueHeads"),
           problem.kv_heads);
  }

  Dims shape = key.shape;
  shape.back() = problem.key_size;
  if (request.layout != Layout::kTnd && request.page_table == nullptr) shape[0] = query.shape[0];
  CheckShape(key, "key", shape, "the batch and head size of query");
  shape.back() = problem.value_size;
  CheckShape(value, "value", shape, "the shape of key");
  problem.query = HeadsOf(query, request.layout);
  problem.key = HeadsOf(key, request.key_layout);
  problem.value = HeadsOf(value, request.key_layout);
}

void ReadAttentionOutputs(const AttentionRequest& request, Pass pass, AttentionProblem& problem) {
  Dims shape = request.query.shape;
  const auto read = [&](const TensorView& view, std::string_view name, DType type, int64_t features,
                        std::string_view rule) {
    shape.back() = features;
    CheckType(view, name, type);
    CheckShape(view, name, shape, rule);
    if (pass == Pass::kForward) CheckWritable(view, name);
    return HeadsOf(view, request.layout);
  };
  problem.output = read(request.output, "attentionOut", problem.output_type, problem.value_size, "the shape of query");
  if (request.lse == nullptr) return;
  problem.lse = read(*request.lse, "softmaxLse", DType::kFloat32, 1, "the shape of query with a last dim of 1");
}

}  // namespace

AttentionProblem ReadAttention(const AttentionRequest& request, Pass pass) {
  AttentionProblem problem;
  ReadAttentionTypes(request, problem);
  ReadAttentionInputs(request, problem);
  ReadSequences(request, problem);
  ReadMasks(request, problem);
  ReadModifiers(request, problem);
  if (request.layout == Layout::kTnd && !problem.device_lengths.present())
    PadLastSequence(problem, request.query.shape[0]);
  ReadAttentionOutputs(request, pass, problem);
  return problem;
}

AttentionGradProblem ReadAttentionGrad(const AttentionRequest& request, AttentionProblem forward,
                                       const AttentionGradViews& grads) {
  if (forward.pages.present()) Refuse("{} is given, but paged keys have no backward pass", Named("blockTable"));
  AttentionGradProblem problem;
  problem.forward = std::move(forward);
  const auto like = [&](const TensorView& grad, std::string_view name, const TensorView& of, std::string_view rule) {
    CheckType(grad, name, of.type);
    CheckShape(grad, name, of.shape, rule);
    if (&grad != &grads.output && &grad != grads.lse) CheckWritable(grad, name);
    return HeadsOf(grad, request.layout);
  };
  problem.output_grad = like(grads.output, "dout", request.output, "the shape of query");
  problem.query_grad = like(grads.query, "dq", request.query, "the shape of query");
  problem.key_grad = like(grads.key, "dk", request.key, "the shape of key");
  problem.value_grad = like(grads.value, "dv", request.value, "the shape of value");
  if (grads.lse != nullptr) problem.lse_grad = like(*grads.lse, "dlse", *request.lse, "the shape of the LSE");
  if (grads.sinks != nullptr) problem.sink_grad = like(*grads.sinks, "dsinks", *request.lse, "the shape of the LSE");
  if (grads.bias != nullptr) {
    if (request.bias == nullptr) Refuse("dbias is given, but there is no bias");
    CheckType(*grads.bias, "dbias", DType::kFloat32);
    CheckShape(*grads.bias, "dbias", request.bias->shape, "the shape of the bias");
    if (!problem.forward.modifiers.IsPlain()) problem.bias_grad = ScoresOf(*grads.bias, "dbias", problem.forward);
  }
  const int64_t key_tokens = request.key.shape[TokenAxis(request.layout)];
  if (request.layout != Layout::kTnd) {
    problem.key_rows = key_tokens;
  } else if (!problem.forward.device_lengths.present()) {
    const Sequence& last = problem.forward.sequences.back();
    problem.spare_keys = key_tokens - last.first_key - last.keys;
  }
  return problem;
}

void AddAttention(const AttentionRequest& request, AttentionProblem problem, PlanBuilder& builder) {
  if (!request.query.empty()) builder.Add(std::move(problem));
}

void AddAttention(const AttentionRequest& request, AttentionGradProblem problem, PlanBuilder& builder) {
  if (!request.query.empty() || !request.key.empty()) builder.Add(std::move(problem));
}

}  // namespace foothill
