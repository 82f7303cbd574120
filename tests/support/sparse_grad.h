// The backward pass of a block-sparse scene, and the gradients that the formulas give for it.
#pragma once

#include <cmath>

#include "aclnnop/aclnn_block_sparse_attention_grad.h"
#include "support/device.h"
#include "support/sparse_scene.h"

namespace foothill::test {

// The backward call that goes with a scene's forward call.
struct SparseGradCall {
  SparseGradCall(const SparseScene& scene, Random& random) : forward(scene.call) {
    const SparseCase& config = scene.config;
    dout = scene.Make(config.type, scene.queries.ShapeWith(config.size));
    dout->Write(scene.queries.Noise(config.size, 0, random));
    dq = scene.Make(config.type, scene.queries.ShapeWith(config.size));
    dk = scene.Make(config.type, scene.keys.ShapeWith(config.size));
    dv = scene.Make(config.type, scene.keys.ShapeWith(config.size));
  }

  int Run(aclrtStream stream) {
    const auto tensor = [](const std::optional<DeviceTensor>& given) { return given ? given->get() : nullptr; };
    const auto array = [](const std::optional<Shape>& given) { return given ? IntArray(*given) : nullptr; };
    uint64_t workspace_size = 0;
    aclOpExecutor* executor = nullptr;
    const int status = aclnnBlockSparseAttentionGradGetWorkspaceSize(
        tensor(dout), tensor(forward.query), tensor(forward.key), tensor(forward.value), tensor(forward.output),
        tensor(forward.lse), tensor(forward.block_mask), tensor(forward.token_mask), array(forward.block_shape).get(),
        array(forward.query_lengths).get(), array(forward.key_lengths).get(), forward.query_layout->data(),
        forward.key_layout->data(), forward.kv_heads, forward.mask_type, forward.scale, forward.tokens_before,
        forward.tokens_after, tensor(dq), tensor(dk), tensor(dv), &workspace_size, &executor);
    return status != 0 ? status : LaunchAndWait(aclnnBlockSparseAttentionGrad, workspace_size, executor, stream);
  }

  BlockSparseCall forward;
  std::optional<DeviceTensor> dout, dq, dk, dv;
};

// The gradients by the chain rule in float64. Delta comes from the rounded output, which is all that the call is given.
struct ReferenceGrads {
  ReferenceGrads(const SparseScene& scene, const std::vector<double>& dout)
      : dq(scene.q.size()), dk(scene.k.size()), dv(scene.v.size()) {
    const int64_t size = scene.config.size;
    const std::vector<double> output = scene.call.output->Read();
    std::vector<double> exact_output(size);
    scene.ForEachQuery([&](int64_t row, const std::vector<VisibleKey>& visible) {
      const double lse = AttendRow(visible, size, exact_output.data());
      const double* grad = &dout[row * size];
      const double delta = Dot(grad, &output[row * size], size);
      for (const VisibleKey& key : visible) {
        const double weight = std::exp(key.score - lse);
        const double factor = static_cast<float>(scene.config.scale) * weight;
        const double score_grad = factor * (Dot(grad, key.value, size) - delta);
        for (int64_t feature = 0; feature < size; ++feature) {
          const int64_t i = row * size + feature;
          const int64_t j = key.position * size + feature;
          dv[j] += weight * grad[feature];
          dq[i] += score_grad * scene.k[j];
          dk[j] += score_grad * scene.q[i];
        }
        uncancelled += factor * factor * size * size;
      }
    });
  }

  std::vector<double> dq, dk, dv;
  // The squared norm that dQ or dK would have, for normal inputs, if nothing cancelled in dP - delta. That difference
  // is 0 for a row with one key, so its rounding error cannot be judged against the result alone.
  double uncancelled = 0;
};

inline void ExpectGradNear(const DeviceTensor& actual, const std::vector<double>& expected, double least_squared_norm) {
  const std::vector<double> values = actual.Read();
  double squared_error = 0;
  for (size_t index = 0; index < values.size(); ++index) squared_error += std::pow(values[index] - expected[index], 2);
  const double norm =
      std::sqrt(std::max(Dot(expected.data(), expected.data(), std::ssize(expected)), least_squared_norm));
  EXPECT_LE(std::sqrt(squared_error), AccuracyBound(actual.type()) * norm);
  EXPECT_TRUE(actual.GapsUntouched());
}

inline void ExpectGradsNear(const SparseGradCall& call, const ReferenceGrads& expected) {
  ExpectGradNear(*call.dq, expected.dq, expected.uncancelled);
  ExpectGradNear(*call.dk, expected.dk, expected.uncancelled);
  ExpectGradNear(*call.dv, expected.dv, 0);
}

}  // namespace foothill::test
