// A task's query rows: where their data lie, what is fixed for each, and the running state of their softmax.
#pragma once

#include <cmath>

#include "backend/cpu/attention_tasks.h"
#include "backend/cpu/kernels/attention/mask_bias.h"
#include "backend/cpu/kernels/pack.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline float FactorAt(const Factors& factors, int64_t index, float otherwise) {
  if (factors.data == nullptr) return otherwise;
  if (factors.type == DType::kFloat32) return reinterpret_cast<const float*>(factors.data)[index];
  return op::detail::FromHalfBits(reinterpret_cast<const uint16_t*>(factors.data)[index]);
}

// Scores are stored with rows along the lanes, so each array here is indexed by lane. A wide task has a lane per row.
// A thin one has one vector, in which its rows repeat with a period, once for each of several keys. Spare lanes
// repeat the last row.
struct TaskRows {
  template <class T>
  using PerLane = std::array<T, kMostTaskRows>;

  TaskRows(const AttentionProblem& attention, const QueryGroup& queries, int64_t period)
      : problem(attention),
        group(queries),
        sequence(attention.sequences[queries.sequence]),
        input_size(SizeOf(attention.input_type)),
        quantized(attention.input_type == DType::kInt8),
        kv_head(queries.first_head / (attention.heads / attention.kv_heads)) {
    using Distance = PositionBias::Distance;
    const float slope_unit = problem.position_bias.distance == Distance::kNegated ? -kLog2E : kLog2E;
    for (int64_t lane = 0; lane < RoundUp(group.rows(), kLanes); ++lane) {
      const int64_t row = std::min(lane & (period - 1), group.rows() - 1);
      const int64_t head = group.HeadOf(row);
      const int64_t query = group.QueryOf(row);
      const KeyRange band = BandOf(problem.band, sequence, query);
      query_starts[lane] =
          problem.query.data + problem.query.Offset(group.sequence, head, sequence.first_query + query) * input_size;
      position[lane] = static_cast<int32_t>(query);
      band_begin[lane] = static_cast<int32_t>(band.begin);
      band_end[lane] = static_cast<int32_t>(band.end);
      scale[lane] = problem.scale * kLog2E * FactorAt(problem.row_scales, query, 1) *
                    FactorAt(problem.quantization.score_scales, head, 1);
      slope[lane] = slope_unit * FactorAt(problem.position_bias.slopes, head, 0);
      weight_step[lane] = quantized ? FactorAt(problem.quantization.steps, head, 1.0F / 127) : 1;
      maximum[lane] = -kInfinity;
      sum[lane] = 0;
    }
  }

  SourceRows Queries(int64_t first, int64_t count) const {
    return {std::span(query_starts).subspan(first, count), problem.key_size, problem.query.feature_stride,
            problem.input_type};
  }

  // Where each of these keys' rows starts in the key or value tensor.
  void FindRows(const HeadsView& view, KeyRange keys, const std::byte** starts) const {
    const Pages& pages = problem.pages;
    const int64_t pitch = view.token_stride * input_size;
    for (int64_t key = keys.begin; key < keys.end;) {
      const int64_t token = pages.present() ? key % pages.size : sequence.first_key + key;
      const int64_t outer = pages.present() ? pages.Id(group.sequence, key / pages.size) : group.sequence;
      const int64_t count = pages.present() ? std::min(keys.end - key, pages.size - token) : keys.size();
      const std::byte* first = view.data + view.Offset(outer, kv_head, token) * input_size;
      for (int64_t row = 0; row < count; ++row) *starts++ = first + row * pitch;
      key += count;
    }
  }

  // Valid until the next call of either.
  SourceRows Keys(KeyRange keys) { return RowsOf(problem.key, problem.key_size, keys); }
  SourceRows Values(KeyRange keys) { return RowsOf(problem.value, problem.value_size, keys); }

  // Normalises sums[row * pitch + feature] into the output, and writes the LSE.
  void WriteResults(const float* sums, int64_t pitch) const {
    WithFloatElement(problem.output_type, [&]<class T>(T) {
      const int64_t stride = problem.output.feature_stride;
      for (int64_t row = 0; row < group.rows(); ++row) {
        const int64_t head = group.HeadOf(row);
        const int64_t token = sequence.first_query + position[row];
        const float unit = weight_step[row] * FactorAt(problem.quantization.output_scales, head, 1);
        const Floats factor = Splat(sum[row] == 0 ? 0 : unit / sum[row]);
        T* to = reinterpret_cast<T*>(problem.output.data) + problem.output.Offset(group.sequence, head, token);
        const float* from = sums + row * pitch;
        ForEachVector(problem.value_size, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
          StoreSome(Load(from + first) * factor, to + first * stride, stride, count);
        });
        if (problem.lse.data != nullptr) {
          reinterpret_cast<float*>(problem.lse.data)[problem.lse.Offset(group.sequence, head, token)] =
              maximum[row] * std::numbers::ln2_v<float> + std::log(sum[row]);
        }
      }
    });
  }

  const AttentionProblem& problem;
  const QueryGroup group;
  const Sequence sequence;
  const int64_t input_size;
  const bool quantized;
  const int64_t kv_head;

  alignas(64) PerLane<const std::byte*> query_starts;
  PerLane<int32_t> position;
  PerLane<int32_t> band_begin;
  PerLane<int32_t> band_end;
  PerLane<float> scale;
  PerLane<float> slope;
  PerLane<float> weight_step;  // what a weight of 1 stands for

  PerLane<float> maximum;  // of the scores so far
  PerLane<float> sum;      // of 2^(score - maximum)
  PerLane<float> rescale;  // what the latest step multiplied `sum` by; the value sums must follow

 private:
  SourceRows RowsOf(const HeadsView& view, int64_t features, KeyRange keys) {
    FindRows(view, keys, key_starts_.data());
    return {std::span(key_starts_).first(keys.size()), features, view.feature_stride, problem.input_type};
  }

  std::array<const std::byte*, kStepKeys> key_starts_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
