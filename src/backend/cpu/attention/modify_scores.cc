#include "backend/cpu/attention/scores.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

// The position of each lane's key in the first line.
HWY_INLINE Ints FirstKeys(const Scores& scores) {
  return hn::ShiftRightSame(hn::Iota(IntTag(), 0), __builtin_ctzll(scores.period)) +
         hn::Set(IntTag(), static_cast<int32_t>(scores.keys.begin));
}

// Replaces each vector of scores with what make_change(its first lane)(scores, the keys' positions) returns.
template <class MakeChange>
HWY_INLINE void ChangeScores(const Scores& scores, const MakeChange& make_change) {
  const Ints advance = hn::Set(IntTag(), static_cast<int32_t>(scores.keys_per_line()));
  const int64_t lines = scores.lines();
  const int64_t pitch = scores.pitch;
  for (int64_t row = 0; row < scores.rows; row += kLanes) {
    const auto change = make_change(scores.first_row + row);
    Ints key = FirstKeys(scores);
    float* at = scores.data + row;
    for (int64_t line = 0; line < lines; ++line, at += pitch, key = key + advance) Store(change(Load(at), key), at);
  }
}

void CapScores(const TaskRows& rows, const Scores& scores) {
  ChangeScores(scores, [&](int64_t) {
    return [cap = Splat(rows.cap)](Floats score, Ints) FOOTHILL_INLINE_LAMBDA { return Capped(score, cap); };
  });
}

void AddPositionBias(const TaskRows& rows, const Scores& scores) {
  const auto add = [&](int64_t shift, auto measure) {
    ChangeScores(scores, [&](int64_t lane) {
      return [origin = Load(&rows.position[lane]) + hn::Set(IntTag(), static_cast<int32_t>(shift)),
              slope = Load(&rows.slope[lane]), measure](Floats score, Ints key) {
        return hn::MulAdd(slope, measure(hn::ConvertTo(FloatTag(), origin - key)), score);
      };
    });
  };
  using Distance = PositionBias::Distance;
  switch (rows.problem.modifiers.position_bias.distance) {
    case Distance::kNone: break;
    case Distance::kLinear:
    case Distance::kNegated: add(0, [](Floats distance) { return distance; }); break;
    // The root of a negative distance is NaN, but the band then hides that key.
    case Distance::kSqrt: add(0, [](Floats distance) { return hn::Sqrt(distance); }); break;
    case Distance::kAbsolute:
      add(rows.problem.band.Diagonal(rows.sequence, 0), [](Floats distance) { return hn::Abs(distance); });
      break;
  }
}

// Also hides the lanes of a thin task's last line that lie past the step.
void HideOutsideBand(const TaskRows& rows, Scores scores) {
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

// The masks come last, so that they hide a NaN in the bias too.
void AddAllButBias(const TaskRows& rows, const Scores& scores) {
  AddPositionBias(rows, scores);
  if (scores.keys.reads_masks()) AddMasks(rows, scores);
  if (scores.keys.banded || scores.keys.size() * scores.period % kLanes != 0) HideOutsideBand(rows, scores);
}

// Each line has one key, so a pair of lines shares its bits.
void DropWideWeights(const TaskRows& rows, const Scores& weights, uint32_t threshold) {
  const Words stride = hn::Set(WordTag(), DropoutRow::kPairStride);
  const int64_t pairs = CeilDiv(weights.keys.size(), 2);
  const int64_t pitch = weights.pitch;
  for (int64_t row = 0; row < weights.rows; row += kLanes) {
    const Words whitening = hn::LoadU(WordTag(), &rows.dropout_whitening[weights.first_row + row]);
    Words counter = hn::LoadU(WordTag(), &rows.dropout_start[weights.first_row + row]) +
                    hn::Set(WordTag(), static_cast<uint32_t>(weights.keys.begin / 2)) * stride;
    float* at = weights.data + row;
#pragma GCC unroll 2
    for (int64_t pair = 0; pair < pairs; ++pair, counter = counter + stride) {
      const Words bits = DropoutBits(counter, whitening);
#if FOOTHILL_CELL_DEPTH == 2
      const hn::Repartition<uint16_t, FloatTag> parts;
      const auto kept = hn::Set(parts, static_cast<uint16_t>(threshold - 1)) < hn::BitCast(parts, bits);
      Store(hn::BitCast(FloatTag(), hn::IfThenElseZero(kept, hn::BitCast(parts, Load(at)))), at);
      at += pitch;
#else
      for (const Words outcomes : {bits & hn::Set(WordTag(), 0xFFFF), hn::ShiftRight<16>(bits)}) {
        Store(hn::IfThenZeroElse(IsDropped(outcomes, threshold), Load(at)), at);
        at += pitch;
      }
#endif
    }
  }
}

void DropThinWeights(const TaskRows& rows, const Scores& weights, uint32_t threshold) {
  const Words start = hn::LoadU(WordTag(), rows.dropout_start.data());
  const Words whitening = hn::LoadU(WordTag(), rows.dropout_whitening.data());
  const Words advance = hn::Set(WordTag(), static_cast<uint32_t>(weights.keys_per_line()));
  const Words one = hn::Set(WordTag(), 1);
  Words key = hn::BitCast(WordTag(), FirstKeys(weights));
  for (int64_t line = 0; line < weights.lines(); ++line, key = key + advance) {
    const Words bits =
        DropoutBits(start + hn::ShiftRight<1>(key) * hn::Set(WordTag(), DropoutRow::kPairStride), whitening);
    const Words outcomes =
        hn::IfThenElse((key & one) == one, hn::ShiftRight<16>(bits), bits & hn::Set(WordTag(), 0xFFFF));
    const uint32_t other_part = kCellDepth == 1 ? 0 : line % 2 == 0 ? 0xFFFF0000 : 0xFFFF;
    float* at = weights.data + line / kCellDepth * weights.pitch;
    const Floats cells = Load(at);
    const Floats rest = FromBits(BitsOf(cells) & hn::Set(WordTag(), other_part));
    Store(hn::IfThenElse(IsDropped(outcomes, threshold), rest, cells), at);
  }
}

}  // namespace

void ModifyScores(const TaskRows& rows, const Scores& scores) {
  if (rows.cap != 0) CapScores(rows, scores);
  if (!scores.keys.biased.empty()) AddBiasRows(rows, scores, /*overwrites=*/false);
  AddAllButBias(rows, scores);
}

void WriteAddedTerms(const TaskRows& rows, const Scores& scores) {
  const bool all_biased = scores.keys.biased.size() == scores.keys.size();
  if (!all_biased) std::fill_n(scores.data, scores.keys.size() * scores.pitch, 0.0F);
  if (!scores.keys.biased.empty()) AddBiasRows(rows, scores, /*overwrites=*/true);
  AddAllButBias(rows, scores);
}

void DropWeights(const TaskRows& rows, const Scores& weights) {
  const uint32_t threshold = rows.problem.dropout.threshold;
  if (threshold == 0 || kCellDepth == 4) return;
  weights.period == kLanes ? DropWideWeights(rows, weights, threshold) : DropThinWeights(rows, weights, threshold);
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
