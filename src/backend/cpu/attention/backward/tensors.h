// Between the caller's tensors and a plane's memory.
#pragma once

#include <numbers>

#include "backend/cpu/attention/backward/plane_memory.h"
#include "backend/cpu/attention/backward/prefetch_queue.h"
#include "core/problems/attention_grad.h"

namespace foothill::cpu::FOOTHILL_TARGET {

class PlaneTensors {
 public:
  PlaneTensors(const AttentionGradProblem& problem, const GradPlane& plane, const PlaneMemory& memory)
      : problem_(problem),
        forward_(problem.forward),
        plane_(plane),
        memory_(memory),
        sequence_(forward_.sequences[plane.sequence()]),
        features_(forward_.key_size),
        element_size_(SizeOf(forward_.input_type)) {}

  // Valid until the next call of any method.
  SourceRows RowsOf(const HeadsView& view, const QueryGroup& group) {
    for (int64_t row = 0; row < group.rows(); ++row)
      starts_[row] = view.data + OffsetOf(view, group, row) * element_size_;
    return {std::span(starts_).first(group.rows()), features_, view.feature_stride, forward_.input_type};
  }

  void Prefetch(const HeadsView& view, const QueryGroup& group, PrefetchQueue& queue) const {
    if (view.feature_stride != 1) return;
    queue.AddRows(view.data + OffsetOf(view, group, 0) * element_size_, group.queries, features_ * element_size_,
                  view.token_stride * element_size_);
  }

  // `staging` holds kLanes packed rows.
  void ReadKeys(KeyRange keys, float* staging) {
    for (int64_t first = keys.begin; first < keys.end; first += kStepKeys) {
      const KeyRange some{first, std::min(first + kStepKeys, keys.end)};
      const PackedStep step = memory_.StepAt(first);
      const SourceRows source = RowsOf(forward_.key, some);
      PackTransposed(source, step.keys_transposed, kKeyLinePitch, staging);
      PackAcrossRows(source, step.keys_across, memory_.across_pitch);
      ZeroNonFinite(step.keys_across, CeilDiv(some.size(), kCellDepth));
      PackTransposed(RowsOf(forward_.value, some), step.values_transposed, kKeyLinePitch, staging);
      std::fill_n(step.key_grad, some.size() * memory_.sum_pitch, 0.0F);
      std::fill_n(step.value_grad, some.size() * memory_.sum_pitch, 0.0F);
    }
  }

  void ReadRows(const GradGroup& group) const {
    const RowSums sums = memory_.SumsOf(group);
    const QueryGroup& queries = group.queries;
    const HeadsView& output = forward_.output;
    const HeadsView& output_grad = problem_.output_grad;
    std::fill_n(sums.query_grad, queries.rows() * memory_.sum_pitch, 0.0F);
    WithFloatElement(forward_.input_type, [&]<class T>(T) {
      for (int64_t row = 0; row < queries.rows(); ++row) {
        const T* left = reinterpret_cast<const T*>(output.data) + OffsetOf(output, queries, row);
        const T* right = reinterpret_cast<const T*>(output_grad.data) + OffsetOf(output_grad, queries, row);
        Floats dot = Zeros();
        for (int64_t first = 0; first < features_; first += kLanes) {
          dot = hn::MulAdd(
              LoadSome(left + first * output.feature_stride, output.feature_stride, features_ - first),
              LoadSome(right + first * output_grad.feature_stride, output_grad.feature_stride, features_ - first), dot);
        }
        sums.delta[row] = hn::GetLane(hn::SumOfLanes(FloatTag(), dot));
        const float lse = reinterpret_cast<const float*>(forward_.lse.data)[OffsetOf(forward_.lse, queries, row)];
        sums.origin[row] = lse == -kInfinity ? kInfinity : lse * std::numbers::log2e_v<float>;
      }
    });
  }

  void WriteRows(const GradGroup& group) const {
    const float* sums = memory_.SumsOf(group).query_grad;
    for (int64_t row = 0; row < group.queries.rows(); ++row) {
      WriteRow(problem_.query_grad, OffsetOf(problem_.query_grad, group.queries, row), sums + row * memory_.sum_pitch,
               forward_.scale);
    }
  }

  void WriteKeys(KeyRange keys) const {
    for (int64_t first = keys.begin; first < keys.end; first += kStepKeys) {
      const PackedStep step = memory_.StepAt(first);
      for (int64_t key = first; key < std::min(first + kStepKeys, keys.end); ++key) {
        const int64_t at = (key - first) * memory_.sum_pitch;
        WriteKey(key, step.key_grad + at, step.value_grad + at);
      }
    }
  }

  void WritePadding() const {
    static constexpr std::array<float, kLargestHeadSize> kZeros{};
    const bool last = plane_.sequence() + 1 == std::ssize(forward_.sequences);
    const int64_t key_rows = std::max(problem_.key_rows, sequence_.keys + (last ? problem_.spare_keys : 0));
    for (int64_t key = sequence_.keys; key < key_rows; ++key) WriteKey(key, kZeros.data(), kZeros.data());
    const int64_t group = forward_.heads / forward_.kv_heads;
    const int64_t first = sequence_.first_query + sequence_.queries;
    for (int64_t query = first; query < first + sequence_.padding; ++query) {
      for (int64_t head = plane_.kv_head() * group; head < (plane_.kv_head() + 1) * group; ++head) {
        WriteRow(problem_.query_grad, problem_.query_grad.Offset(plane_.sequence(), head, query), kZeros.data(), 1);
      }
    }
  }

 private:
  int64_t OffsetOf(const HeadsView& view, const QueryGroup& group, int64_t row) const {
    if (group.heads == 1)
      return view.Offset(group.sequence, group.first_head, sequence_.first_query + group.first_query + row);
    return view.Offset(group.sequence, group.HeadOf(row), sequence_.first_query + group.QueryOf(row));
  }

  int64_t OffsetOf(const HeadsView& view, int64_t key) const {
    return view.Offset(plane_.sequence(), plane_.kv_head(), sequence_.first_key + key);
  }

  SourceRows RowsOf(const HeadsView& view, KeyRange keys) {
    for (int64_t row = 0; row < keys.size(); ++row)
      starts_[row] = view.data + OffsetOf(view, keys.begin + row) * element_size_;
    return {std::span(starts_).first(keys.size()), features_, view.feature_stride, forward_.input_type};
  }

  // dQ takes 0 times each hidden key, which must be 0. A visible key that is not finite spoils dQ through its score.
  void ZeroNonFinite(float* cells, int64_t lines) const {
    using PartTag = hn::Repartition<CellPart, FloatTag>;
    const auto exponent = hn::Set(PartTag(), static_cast<CellPart>(0x7F800000 >> (32 - 32 / kCellDepth)));
    for (int64_t line = 0; line < lines; ++line, cells += memory_.across_pitch) {
      for (int64_t first = 0; first < features_; first += kLanes) {
        const auto parts = hn::BitCast(PartTag(), Load(cells + first));
        Store(hn::BitCast(FloatTag(), hn::IfThenZeroElse((parts & exponent) == exponent, parts)), cells + first);
      }
    }
  }

  void WriteKey(int64_t key, const float* key_grad, const float* value_grad) const {
    WriteRow(problem_.key_grad, OffsetOf(problem_.key_grad, key), key_grad, forward_.scale);
    WriteRow(problem_.value_grad, OffsetOf(problem_.value_grad, key), value_grad, 1);
  }

  void WriteRow(const HeadsView& view, int64_t offset, const float* sums, float factor) const {
    WithFloatElement(forward_.input_type, [&]<class T>(T) {
      T* to = reinterpret_cast<T*>(view.data) + offset;
      const int64_t stride = view.feature_stride;
      ForEachVector(features_, [&](int64_t first, int64_t count) FOOTHILL_INLINE_LAMBDA {
        StoreSome(Load(sums + first) * Splat(factor), to + first * stride, stride, count);
      });
    });
  }

  const AttentionGradProblem& problem_;
  const AttentionProblem& forward_;
  const GradPlane& plane_;
  const PlaneMemory& memory_;
  const Sequence sequence_;
  const int64_t features_;
  const int64_t element_size_;
  std::array<const std::byte*, std::max(kStepKeys, kMostGradRows)> starts_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
