// One step's scores for some of a task's rows, and what the masks and ALiBi do to them.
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
  int64_t lines() const { return CeilDiv(keys.size(), keys_per_line()); }

  // For a row counted from first_row and a key counted from keys.begin.
  float& At(int64_t row, int64_t key) const { return data[key * (period == kLanes ? pitch : period) + row]; }
};

// Replaces each vector of scores with what make_change(its first lane)(scores, the keys' positions) returns.
template <class MakeChange>
HWY_INLINE void ChangeScores(const Scores& scores, const MakeChange& make_change) {
  const Ints key_in_line = hn::ShiftRightSame(hn::Iota(IntTag(), 0), __builtin_ctzll(scores.period));
  const Ints advance = hn::Set(IntTag(), static_cast<int32_t>(scores.keys_per_line()));
  const int64_t lines = scores.lines();
  const int64_t pitch = scores.pitch;
  for (int64_t row = 0; row < scores.rows; row += kLanes) {
    const auto change = make_change(scores.first_row + row);
    Ints key = key_in_line + hn::Set(IntTag(), static_cast<int32_t>(scores.keys.begin));
    float* at = scores.data + row;
    for (int64_t line = 0; line < lines; ++line, at += pitch, key = key + advance) Store(change(Load(at), key), at);
  }
}

template <bool kSqrt>
void AddPositionBias(const TaskRows& rows, const Scores& scores) {
  ChangeScores(scores, [&](int64_t lane) {
    return [position = Load(&rows.position[lane]), slope = Load(&rows.slope[lane])](Floats score, Ints key) {
      // The root of a negative distance is NaN, but the band then hides that key.
      const Floats distance = hn::ConvertTo(FloatTag(), position - key);
      return hn::MulAdd(slope, kSqrt ? hn::Sqrt(distance) : distance, score);
    };
  });
}

// Also hides the lanes of a thin task's last line that lie past the step.
inline void HideOutsideBand(const TaskRows& rows, Scores scores) {
  if (scores.period == kLanes) {
    scores.data = &scores.At(0, scores.keys.partial.begin - scores.keys.begin);
    scores.keys = {scores.keys.partial};
  }
  const Ints step_end = hn::Set(IntTag(), static_cast<int32_t>(scores.keys.end));
  ChangeScores(scores, [&](int64_t lane) {
    return [begin = Load(&rows.band_begin[lane]), end = hn::Min(Load(&rows.band_end[lane]), step_end)](Floats score,
                                                                                                       Ints key) {
      return hn::IfThenElse(hn::RebindMask(FloatTag(), hn::AndNot(key < begin, key < end)), score, Splat(-kInfinity));
    };
  });
}

// A choice and not a sum, so that a hidden key's NaN goes with it.
HWY_INLINE Floats AddBias(Floats score, Floats bias) {
  return hn::IfThenElse(bias == Splat(-kInfinity), bias, score + bias);
}

inline void ApplyTokenMask(const TaskRows& rows, const Scores& scores) {
  const TokenMask mask = rows.problem.mask;
  const KeyRange keys = scores.keys;
  for (int64_t first = 0; first < scores.rows; first += kLanes) {
    const int64_t lanes = std::min(kLanes, scores.rows - first);
    std::array<int64_t, kLanes> row_offsets;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      const int64_t row = scores.first_row + first + lane;
      row_offsets[lane] = mask.Offset(rows.group.sequence, rows.group.HeadOf(row), rows.position[row], 0);
    }
    for (int64_t key = scores.keys.changed.begin; key < scores.keys.changed.end; key += kLanes) {
      const int64_t count = std::min(kLanes, keys.end - key);
      const int64_t key_offset = mask.Offset(0, 0, 0, key);
      Square biases;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        // The mask may end where the band does.
        const bool stored = lane < lanes && key < rows.band_end[scores.first_row + first + lane];
        biases[lane] = stored ? LoadMaskBias(mask, row_offsets[lane] + key_offset, count) : Zeros();
      }
      if (scores.period == kLanes) {
        Transpose(biases);
        for (int64_t index = 0; index < count; ++index) {
          float* at = &scores.At(first, key - keys.begin + index);
          Store(AddBias(Load(at), biases[index]), at);
        }
        continue;
      }
      for (int64_t lane = 0; lane < lanes; ++lane) {
        float* at = &scores.At(lane, key - keys.begin);
        StoreSome(AddBias(LoadSome(at, scores.period, count), biases[lane]), at, scores.period, count);
      }
    }
  }
}

inline void ModifyScores(const TaskRows& rows, const Scores& scores) {
  using Distance = PositionBias::Distance;
  const Distance distance = rows.problem.modifiers.position_bias.distance;
  if (distance == Distance::kSqrt) {
    AddPositionBias<true>(rows, scores);
  } else if (distance != Distance::kNone) {
    AddPositionBias<false>(rows, scores);
  }
  if (scores.keys.masked) ApplyTokenMask(rows, scores);
  if (scores.keys.banded || scores.keys.size() % scores.keys_per_line() != 0) HideOutsideBand(rows, scores);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
