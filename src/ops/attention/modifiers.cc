#include "ops/attention/modifiers.h"

#include <array>
#include <cmath>

#include "core/error.h"
#include "ops/attention/masks.h"

namespace foothill {
namespace {

PositionBias AlibiOf(const TensorView& slopes, const AttentionProblem& problem) {
  CheckType(slopes, "alibi_slopes", DType::kFloat32);
  const int64_t batch = std::ssize(problem.sequences);
  const bool shared = slopes.shape == Dims{problem.heads} || slopes.shape == Dims{1, problem.heads};
  if ((!shared && slopes.shape != Dims{batch, problem.heads}) || !slopes.contiguous()) {
    Refuse("alibi_slopes is {0}, expected a dense [{1}] or [{2},{1}] = [B, N]", ToString(slopes.shape), problem.heads,
           batch);
  }
  return {PositionBias::Distance::kAbsolute, {slopes.data}, shared ? 0 : problem.heads};
}

Dropout DropoutOf(double share, const TensorView* given_seed) {
  if (!(share >= 0) || share > 1) Refuse("dropout_p is {}, expected 0 to 1", share);
  if (given_seed == nullptr) Refuse("dropout_p is {}, which needs a seed", share);
  CheckType(*given_seed, "seed", DType::kInt64);
  CheckShape(*given_seed, "seed", {}, "one number");
  return {given_seed->data, static_cast<uint32_t>(std::lround(share * Dropout::kOutcomes)),
          static_cast<float>(share < 1 ? 1 / (1 - share) : 0)};
}

}  // namespace

void ReadModifiers(const AttentionRequest& request, AttentionProblem& problem) {
  problem.scale = request.scale;
  problem.quantization = request.quantization;
  ScoreModifiers& modifiers = problem.modifiers = request.modifiers;
  if (modifiers.position_bias.distance != PositionBias::Distance::kNone && request.band.after > 0) {
    Refuse("ALiBi slopes are given, which need a causal mask");
  }
  if (request.alibi_slopes != nullptr) modifiers.position_bias = AlibiOf(*request.alibi_slopes, problem);
  if (modifiers.soft_cap < 0 || !std::isfinite(modifiers.soft_cap)) {
    Refuse("softcap is {}, expected a finite number above 0, or 0 for none", modifiers.soft_cap);
  }
  if (const TensorView* bias = request.bias) {
    constexpr std::array kBiasTypes = {DType::kFloat32, DType::kFloat16, DType::kBfloat16};
    CheckTypeAmong(*bias, "pseShift", kBiasTypes);
    const HeadsView values = ScoresOf(*bias, "pseShift", problem);
    modifiers.bias = {values, bias->type, TokenMask::Meaning::kBias, TokenMask::kGroup * values.feature_stride};
  }
  if (const TensorView* sinks = request.sinks) {
    CheckType(*sinks, "sinks", DType::kFloat32);
    CheckShape(*sinks, "sinks", {problem.heads}, "one for each head");
    if (!sinks->contiguous()) Refuse("sinks is strided, expected a dense tensor");
    problem.sinks = {sinks->data};
  }
  if (request.dropout != 0) problem.dropout = DropoutOf(request.dropout, request.dropout_seed);
}

}  // namespace foothill
