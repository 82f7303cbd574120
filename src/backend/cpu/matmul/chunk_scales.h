// Dot products load quantised weights a vector of 32-bit words at a time: a chunk. A word lies in one group, but the
// words of a chunk need not. This gives each lane its word's scale and offset.
#pragma once

#include <bit>

#include "backend/cpu/matmul/weights.h"

namespace foothill::cpu::FOOTHILL_TARGET {

class ChunkScales {
 public:
  static constexpr int64_t kMostColumns = 16;  // that are widened at a time

  static int64_t FloatsFor(const MatmulProblem& problem, int64_t chunks) {
    return chunks * (kLanes + 1) + 2 * WidenedFloats(*problem.weight_scales);
  }

  ChunkScales(const MatmulProblem& problem, int64_t word_weights, int64_t chunks, float* memory)
      : scales_(*problem.weight_scales),
        groups_(scales_.scale.shape[0]),
        lane_groups_(memory),
        first_groups_(memory + chunks * kLanes),
        widened_(first_groups_ + chunks),
        offsets_at_(WidenedFloats(scales_)) {
    const int64_t chunk_depth = word_weights * kLanes;
    const auto at_most_a_chunk = [&](int64_t depth) {
      return hn::Set(IntTag(), static_cast<int32_t>(std::min(depth, chunk_depth)));
    };
    const Ints lane_depths = hn::Iota(IntTag(), 0) * hn::Set(IntTag(), static_cast<int32_t>(word_weights));
    for (int64_t chunk = 0, first = 0; chunk < chunks; ++chunk, first += chunk_depth) {
      const int64_t group = first / scales_.group;
      const Ints depths = hn::Min(lane_depths, at_most_a_chunk(problem.depth() - 1 - first));
      Ints later = hn::Zero(IntTag());
      for (int64_t end = (group + 1) * scales_.group - first; end < chunk_depth; end += scales_.group) {
        later = later - hn::VecFromMask(IntTag(), depths > at_most_a_chunk(end - 1));
      }
      Store(hn::BitCast(FloatTag(), later), lane_groups_ + chunk * kLanes);
      first_groups_[chunk] = std::bit_cast<float>(static_cast<int32_t>(group));
    }
  }

  bool has_offsets() const { return scales_.offset.has_value(); }

  // Later calls count columns from this first one.
  void Widen(int64_t first_column, int64_t columns) const {
    const auto widen = [&](const TensorView& view, float* to) {
      const std::byte* from = ScaleAt(view, 0, first_column);
      if (groups_ == 1) return WidenRun(view.type, from, view.strides[1], columns, to);
      if (view.strides[0] == 1 && view.strides[1] == groups_) {
        const int64_t bytes = ScaleAt(view, groups_ - 1, first_column + columns - 1) - from;
        for (int64_t byte = 2 * bytes; byte < 3 * bytes + 64; byte += 64) FetchAhead(from, byte);
        return WidenRun(view.type, from, 1, columns * groups_, to);
      }
      for (int64_t column = 0; column < columns; ++column) {
        WidenRun(view.type, ScaleAt(view, 0, first_column + column), view.strides[0], groups_, to + column * groups_);
      }
    };
    widen(scales_.scale, widened_);
    if (scales_.offset) widen(*scales_.offset, widened_ + offsets_at_);
  }

  HWY_INLINE Floats Scale(int64_t chunk, int64_t column) const { return Spread(widened_, chunk, column); }
  HWY_INLINE Floats Offset(int64_t chunk, int64_t column) const {
    return Spread(widened_ + offsets_at_, chunk, column);
  }

 private:
  static int64_t WidenedFloats(const WeightScales& scales) { return kMostColumns * scales.scale.shape[0] + kLanes; }

  HWY_INLINE Floats Spread(const float* values, int64_t chunk, int64_t column) const {
    const Floats from_first = Load(values + column * groups_ + std::bit_cast<int32_t>(first_groups_[chunk]));
    const Ints lanes = hn::BitCast(IntTag(), Load(lane_groups_ + chunk * kLanes));
    return hn::TableLookupLanes(from_first, hn::IndicesFromVec(FloatTag(), lanes));
  }

  const WeightScales& scales_;
  int64_t groups_;
  float* lane_groups_;   // integers: each lane's group, from its chunk's first
  float* first_groups_;  // integers
  float* widened_;       // [column][group]
  int64_t offsets_at_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
