// A mask has keys along its rows, and scores have rows along their lanes. So a mask is turned in registers.
#include "backend/cpu/attention/scores.h"

namespace foothill::cpu::FOOTHILL_TARGET {
namespace {

using LaneRows = std::array<const std::byte*, kLanes>;

// Narrow elements are turned while several still share 32 bits, which saves shuffles.
template <class T>
constexpr int kKeysPerWord = std::is_same_v<T, Half> ? 1 : 4 / sizeof(T);

// For dense rows, in a wide task. Returns how many of the keys made whole squares. Bytes are flags, and floats not.
template <class T, bool kOverwrites>
HWY_NOINLINE int64_t AddDenseSquares(TokenMask::Meaning meaning, const LaneRows& rows, int64_t keys, float* to,
                                     int64_t pitch) {
  constexpr int kPerWord = kKeysPerWord<T>;
  const Floats hidden = Splat(-kInfinity);
  const Floats limit = Splat(HiddenUpTo(meaning));
  const auto zero_hides = hn::FirstN(FloatTag(), meaning == TokenMask::Meaning::kShowingFlag ? kLanes : 0);
  int64_t key = 0;
  for (; key + kPerWord * kLanes <= keys; key += kPerWord * kLanes) {
    Square words;
    FOOTHILL_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      const T* from = reinterpret_cast<const T*>(rows[lane]) + key;
      words[lane] = kPerWord == 1 ? Load(from) : LoadCells(reinterpret_cast<const std::byte*>(from), 0);
    }
    Transpose(words);
    FOOTHILL_UNROLL
    for (const Floats word : words) {
      FOOTHILL_UNROLL
      for (int part = 0; part < kPerWord; ++part, to += pitch) {
        if constexpr (kPerWord == 4) {
          const auto zero = (BitsOf(word) & hn::Set(WordTag(), 0xFFU << 8 * part)) == hn::Zero(WordTag());
          Store(hn::IfThenElse(hn::Xor(hn::RebindMask(FloatTag(), zero), zero_hides), Load(to), hidden), to);
        } else {
          const Floats bias = kPerWord == 1 ? word : BfloatOfPair(word, part);
          Store(kOverwrites ? bias * Splat(kLog2E)
                            : hn::IfThenElse(bias <= limit, hidden, Load(to) + InPowersOfTwo(bias)),
                to);
        }
      }
    }
  }
  return key;
}

// Transpose, for only the first `count` rows: they become as many lines, in which the rows repeat for each key.
template <int kCount = kLanes>
HWY_NOINLINE void InterleaveMaskRows([[maybe_unused]] Square& rows, [[maybe_unused]] int64_t count) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1) {
    if (count < kCount) return InterleaveMaskRows<kCount / 2>(rows, count);
    std::array<Floats, kCount> lines;
    FOOTHILL_UNROLL
    for (int line = 0; line < kCount; ++line) lines[line] = rows[line];
    FOOTHILL_UNROLL
    for (int round = 1; round < kLanes; round *= 2) {
      const std::array<Floats, kCount> before = lines;
      FOOTHILL_UNROLL
      for (int pair = 0; pair < kCount / 2; ++pair) {
        lines[pair] = hn::ConcatEven(FloatTag(), before[2 * pair + 1], before[2 * pair]);
        lines[pair + kCount / 2] = hn::ConcatOdd(FloatTag(), before[2 * pair + 1], before[2 * pair]);
      }
    }
    FOOTHILL_UNROLL
    for (int line = 0; line < kCount; ++line) rows[line] = lines[line];
  }
#endif
}

// For one vector of rows, whose scores of the first of the `keys` keys are at `to`.
template <class T>
HWY_NOINLINE void AddMaskRows(const TokenMask mask, const LaneRows& rows, int64_t keys, const Scores& scores, float* to,
                              bool overwrites) {
  constexpr bool kBytes = sizeof(T) == 1;
  const int64_t period = scores.period;
  int64_t key = 0;
  if (period == kLanes && mask.values.feature_stride == 1 && mask.group_stride == TokenMask::kGroup &&
      HoldsFlags(mask) == kBytes) {
    key = overwrites ? AddDenseSquares<T, !kBytes>(mask.meaning, rows, keys, to, scores.pitch)
                     : AddDenseSquares<T, false>(mask.meaning, rows, keys, to, scores.pitch);
    to += key * scores.pitch;
  }
  for (; key < keys; key += kLanes) {
    Square biases;
    for (int64_t lane = 0; lane < period; ++lane) biases[lane] = LoadMaskBias<T>(mask, rows[lane], key, keys);
    if (period > 1) InterleaveMaskRows(biases, period);
    const int64_t lines = scores.LinesOf(std::min(kLanes, keys - key));
    for (int64_t line = 0; line < lines; ++line, to += scores.pitch) {
      Store(overwrites ? biases[line] : AddBias(Load(to), biases[line]), to);
    }
  }
}

// `source` is a MaskRows or a PatternRows that starts at the first of `keys`.
template <class Source>
void AddRowsOf(const TokenMask& mask, const Source source, KeyRange keys, const TaskRows& rows, const Scores& scores,
               bool overwrites) {
  for (int64_t first = 0; first < scores.rows; first += kLanes) {
    LaneRows starts;
    for (int64_t lane = 0, row = scores.first_row + first; lane < scores.period; ++lane, ++row) {
      starts[lane] = source.At(rows.HeadAt(row), rows.position[row]);
    }
    float* to = &scores.At(first, keys.begin - scores.keys.begin);
    WithElement(mask.type, [&]<class T>(T) { AddMaskRows<T>(mask, starts, keys.size(), scores, to, overwrites); });
  }
}

}  // namespace

void AddBiasRows(const TaskRows& rows, const Scores& scores, bool overwrites) {
  const TokenMask& bias = rows.problem.modifiers.bias;
  const KeyRange keys = scores.keys.biased;
  AddRowsOf(bias, MaskRows(bias, rows.group.sequence, keys.begin), keys, rows, scores, overwrites);
}

void AddMasks(const TaskRows& rows, const Scores& scores) {
  if (const KeyRange keys = scores.keys.masked; !keys.empty()) {
    const TokenMask& mask = rows.problem.mask;
    AddRowsOf(mask, MaskRows(mask, rows.group.sequence, keys.begin), keys, rows, scores, /*overwrites=*/false);
  }
  for (KeyRange rest = scores.keys.patterned; !rest.empty();) {
    const PatternRows patterns(rows.problem.blocks, rows.group.sequence, rest.begin);
    const KeyRange keys{rest.begin, rest.begin + std::min(rest.size(), patterns.keys())};
    AddRowsOf(PatternRows::kFormat, patterns, keys, rows, scores, /*overwrites=*/false);
    rest.begin = keys.end;
  }
}

}  // namespace foothill::cpu::FOOTHILL_TARGET
