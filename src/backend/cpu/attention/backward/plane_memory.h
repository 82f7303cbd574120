// What a plane keeps between its rounds: its keys and values packed once, and the float32 sums of its gradients.
#pragma once

#include "backend/cpu/attention/backward/plane.h"
#include "backend/cpu/tile/pack.h"
#include "backend/cpu/tile/scratch.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Of every matrix that has a step's keys along its lines.
inline constexpr int64_t kKeyLinePitch = SpreadPitch(kStepKeys);

// For kStepKeys keys, or from some key among them on. The parts lie in this order, which is that of their use.
struct PackedStep {
  float* keys_transposed;    // [cell of features][key]
  float* values_transposed;  // the same
  float* value_grad;         // [key][feature]
  float* key_grad;           // the same, without the scale
  float* keys_across;        // [cell of keys][feature]
};

// For a group's rows.
struct RowSums {
  float* query_grad;  // [row][feature], without the scale
  float* origin;      // the LSE in powers of two; +infinity for a row that sees no key
  float* delta;       // dO . O - dLSE
  float* score_grad;  // dS, summed over the keys
};

// The sizes that follow from a head size: that of the queries and keys, or that of the values and the output.
struct FeatureLayout {
  explicit FeatureLayout(int64_t size)
      : features(size),
        vectors(CeilDiv(size, kLanes)),
        depth(CeilDiv(size, kCellDepth)),
        sum_pitch(RoundUp(size, kLineFloats)),
        across_pitch(SpreadPitch(size)),
        transposed_floats(PackedWidth(depth) * kKeyLinePitch) {}

  int64_t features;
  int64_t vectors;
  int64_t depth;  // the cells in a row
  int64_t sum_pitch;
  int64_t across_pitch;
  int64_t transposed_floats;  // of a step
};

class PlaneMemory {
 public:
  PlaneMemory(const AttentionProblem& problem, const GradPlane& plane, float* memory)
      : key(problem.key_size),
        value(problem.value_size),
        memory_(memory),
        step_floats_(transposed_floats() + kStepKeys * (key.sum_pitch + value.sum_pitch) +
                     kStepKeys / kCellDepth * key.across_pitch),
        key_floats_(CeilDiv(plane.keys(), kStepKeys) * step_floats_),
        rows_(RoundUp(plane.rows(), kLineFloats)) {}

  int64_t floats() const { return key_floats_ + rows_ * (key.sum_pitch + 3); }
  int64_t transposed_floats() const { return key.transposed_floats + value.transposed_floats; }

  // `first` is a multiple of kKeyAlignment.
  PackedStep StepAt(int64_t first) const {
    float* transposed = memory_ + first / kStepKeys * step_floats_;
    float* value_grad = transposed + transposed_floats();
    float* key_grad = value_grad + kStepKeys * value.sum_pitch;
    const int64_t skipped = first % kStepKeys;
    return {transposed + skipped, transposed + key.transposed_floats + skipped, value_grad + skipped * value.sum_pitch,
            key_grad + skipped * key.sum_pitch,
            key_grad + kStepKeys * key.sum_pitch + skipped / kCellDepth * key.across_pitch};
  }

  RowSums SumsOf(const GradGroup& group) const {
    float* sums = memory_ + key_floats_;
    float* origins = sums + rows_ * key.sum_pitch + group.first_row;
    return {sums + group.first_row * key.sum_pitch, origins, origins + rows_, origins + 2 * rows_};
  }

  const FeatureLayout key;
  const FeatureLayout value;

 private:
  float* memory_;
  int64_t step_floats_;
  int64_t key_floats_;
  int64_t rows_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
