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
  float* delta;       // dO . O
};

class PlaneMemory {
 public:
  PlaneMemory(const AttentionProblem& problem, const GradPlane& plane, float* memory)
      : depth(CeilDiv(problem.key_size, kCellDepth)),
        sum_pitch(RoundUp(problem.key_size, kLineFloats)),
        across_pitch(SpreadPitch(problem.key_size)),
        transposed_floats(PackedWidth(depth) * kKeyLinePitch),
        step_floats(2 * transposed_floats + 2 * kStepKeys * sum_pitch + kStepKeys / kCellDepth * across_pitch),
        memory_(memory),
        key_floats_(CeilDiv(plane.keys(), kStepKeys) * step_floats),
        rows_(RoundUp(plane.rows(), kLineFloats)) {}

  int64_t floats() const { return key_floats_ + rows_ * (sum_pitch + 2); }

  // The key is a multiple of kKeyAlignment.
  PackedStep StepAt(int64_t key) const {
    float* transposed = memory_ + key / kStepKeys * step_floats;
    float* sums = transposed + 2 * transposed_floats;
    const int64_t skipped = key % kStepKeys;
    return {transposed + skipped, transposed + transposed_floats + skipped, sums + skipped * sum_pitch,
            sums + (kStepKeys + skipped) * sum_pitch,
            sums + 2 * kStepKeys * sum_pitch + skipped / kCellDepth * across_pitch};
  }

  RowSums SumsOf(const GradGroup& group) const {
    float* sums = memory_ + key_floats_;
    float* origins = sums + rows_ * sum_pitch + group.first_row;
    return {sums + group.first_row * sum_pitch, origins, origins + rows_};
  }

  const int64_t depth;  // the cells in a row of features
  const int64_t sum_pitch;
  const int64_t across_pitch;
  const int64_t transposed_floats;
  const int64_t step_floats;

 private:
  float* memory_;
  int64_t key_floats_;
  int64_t rows_;
};

}  // namespace foothill::cpu::FOOTHILL_TARGET
