// One step's scores for some of a task's rows, and what changes them.
#pragma once

#include "backend/cpu/attention/task_rows.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// Lines of scores, with rows along the lanes. In a wide task a line is one key, and `period` is kLanes. In a thin one
// a line is one vector, which holds kLanes / period keys of `period` rows each.
struct Scores {
  float* data;
  int64_t pitch;
  int64_t first_row;
  int64_t rows;
  int64_t period;
  KeyStep keys;

  int64_t keys_per_line() const { return kLanes / period; }
  int64_t lines() const { return LinesOf(keys.size()); }
  int64_t LinesOf(int64_t count) const { return (count * period + kLanes - 1) / kLanes; }

  // For a row counted from first_row and a key counted from keys.begin.
  float& At(int64_t row, int64_t key) const { return data[key * (period == kLanes ? pitch : period) + row]; }
};

// Applies the soft cap, the bias, ALiBi and all masks to scaled dot products. Hidden scores become -infinity.
void ModifyScores(const TaskRows& rows, const Scores& scores);

// Writes what ModifyScores would add after the soft cap, in place of the scores of a wide task. A bias too low for
// powers of two becomes -infinity here.
void WriteAddedTerms(const TaskRows& rows, const Scores& scores);

// Zeroes what dropout drops, among the cells of weights that the softmax left.
void DropWeights(const TaskRows& rows, const Scores& weights);

// Adds these to the scores, or hides them.
void AddMasks(const TaskRows& rows, const Scores& scores);
void AddBiasRows(const TaskRows& rows, const Scores& scores, bool overwrites);

}  // namespace foothill::cpu::FOOTHILL_TARGET
