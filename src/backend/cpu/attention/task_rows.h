// A task's query rows: where their data lie, what is fixed for each, and the running state of their softmax.
#pragma once

#include <cmath>

#include "backend/cpu/attention/mask_bias.h"
#include "backend/cpu/attention/row_walks.h"
#include "backend/cpu/attention/tasks.h"
#include "backend/cpu/tile/pack.h"

namespace foothill::cpu::FOOTHILL_TARGET {

alignas(64) inline constexpr std::array<float, PackedWidth(kLargestHeadSize)> kZeroRow{};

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
        quantized(attention.input_type == DType::kInt8) {
    const int64_t rows = group.rows();
    ForEachQueryRow(problem, group,
                    [&, view = problem.query, band = problem.band](int64_t row, int64_t head, int64_t token) {
                      const int64_t query = token - sequence.first_query;
                      const KeyRange seen = BandOf(band, sequence, query);
                      query_starts[row] = view.data + view.Offset(group.sequence, head, token) * input_size;
                      position[row] = static_cast<int32_t>(query);
                      band_begin[row] = static_cast<int32_t>(seen.begin);
                      band_end[row] = static_cast<int32_t>(seen.end);
                    });
    ReadFactors();
    const int64_t lanes = RoundUp(rows, kLanes);
    const auto repeat = [&](auto&... arrays) {
      for (int64_t lane = rows; lane < lanes; ++lane)
        ((arrays[lane] = arrays[std::min(lane & (period - 1), rows - 1)]), ...);
    };
    repeat(query_starts, position, band_begin, band_end, scale, slope, weight_step);
    std::fill_n(maximum.begin(), lanes, -kInfinity);
    std::fill_n(sum.begin(), lanes, 0);
  }

  SourceRows Queries(int64_t first, int64_t count) const {
    return {std::span(query_starts).subspan(first, count), problem.key_size, problem.query.feature_stride,
            problem.input_type};
  }

  // Valid until the next call of either.
  SourceRows Keys(KeyRange keys) { return RowsOf(problem.key, problem.key_size, keys); }
  SourceRows Values(KeyRange keys) { return RowsOf(problem.value, problem.value_size, keys); }

  // Normalises sums[row * pitch + feature] into the output and writes the LSE, or else leaves them at `partial`.
  void Finish(const float* sums, int64_t pitch, float* partial) const {
    if (partial != nullptr) {
      for (int64_t row = 0; row < group.rows(); ++row) {
        partial = std::copy_n(sums + row * pitch, problem.value_size, partial);
        *partial++ = maximum[row];
        *partial++ = sum[row];
      }
      return;
    }
    WithFloatElement(problem.output_type, [&]<class T>(T) {
      const HeadsView output = problem.output;
      const int64_t size = problem.value_size;
      ForEachQueryRow(problem, group, [&](int64_t row, int64_t head, int64_t token) {
        const float unit = weight_step[row] * FactorAt(problem.quantization.output_scales, head, 1);
        const Floats factor = Splat(sum[row] == 0 ? 0 : unit / sum[row]);
        T* to = reinterpret_cast<T*>(output.data) + output.Offset(group.sequence, head, token);
        const float* from = sums + row * pitch;
        ForEachVector(size, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
          StoreSome(Load(from + first) * factor, to + first * output.feature_stride, output.feature_stride, count);
        });
      });
    });
    if (problem.lse.data == nullptr) return;
    ForEachQueryRow(problem, group, [&](int64_t row, int64_t head, int64_t token) {
      reinterpret_cast<float*>(problem.lse.data)[problem.lse.Offset(group.sequence, head, token)] =
          maximum[row] * std::numbers::ln2_v<float> + std::log(sum[row]);
    });
  }

  const AttentionProblem& problem;
  const QueryGroup group;
  const Sequence sequence;
  const int64_t input_size;
  const bool quantized;
  const bool only_scaled = problem.modifiers.WithoutScales().IsPlain();  // `scale` is then all that a row needs

  alignas(64) PerLane<const std::byte*> query_starts;
  PerLane<int32_t> position;
  PerLane<int32_t> band_begin;
  PerLane<int32_t> band_end;
  PerLane<float> scale;
  PerLane<float> slope;
  PerLane<float> weight_step;  // what a weight of 1 stands for

  PerLane<float> maximum;  // of the scores so far, but for those of direct_weights.h
  PerLane<float> sum;      // of 2^(score - maximum)
  PerLane<float> rescale;  // what the latest step multiplied `sum` by; the value sums must follow

 private:
  void ReadFactors() {
    const auto& [row_scales, head_scales, soft_cap, position_bias, bias] = problem.modifiers;
    const float slope_unit = position_bias.distance == PositionBias::Distance::kNegated ? -kLog2E : kLog2E;
    const int64_t rows = group.rows();
    for (int64_t first = 0; first < group.heads; ++first) {
      const int64_t head = group.first_head + first;
      const float head_scale = problem.scale * kLog2E * FactorAt(head_scales, head, 1);
      const float head_slope = slope_unit * FactorAt(position_bias.slopes, head, 0);
      const float head_step = quantized ? FactorAt(problem.quantization.steps, head, 1.0F / 127) : 1;
      for (int64_t row = first; row < rows; row += group.heads) {
        scale[row] = head_scale * FactorAt(row_scales, position[row], 1);
        slope[row] = head_slope;
        weight_step[row] = head_step;
      }
    }
  }

  SourceRows RowsOf(const HeadsView& view, int64_t features, KeyRange keys) {
    ForEachKeyRow(problem, view, group, keys,
                  [&](int64_t index, const std::byte* start) { key_starts_[index] = start; });
    return {std::span(key_starts_).first(std::max<int64_t>(keys.size(), 0)), features, view.feature_stride,
            problem.input_type};
  }

  std::array<const std::byte*, kStepKeys> key_starts_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
