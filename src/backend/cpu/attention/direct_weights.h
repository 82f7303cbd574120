// The softmax needs a row's maximum only to keep its weights in range, and the maximum so far nearly always does
// that. So a step may turn scores into weights as they leave the tile, and start again if a weight came out huge.
#pragma once

#include "backend/cpu/attention/softmax.h"
#include "backend/cpu/tile/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {

inline constexpr int64_t kScorePitch = SpreadPitch(kPanelRows);

// It takes 32 registers, and an exponential that overflows to infinity.
#if HWY_TARGET <= HWY_AVX3 && FOOTHILL_CELL_DEPTH <= 2 && !defined(FOOTHILL_AMX)

inline constexpr int kPanelVectors = kPanelRows / kLanes;
using PanelSums = std::array<Floats, kPanelVectors>;

// With kAdds, `weights` comes holding what is added to each score. A line of it is read before it is overwritten.
template <int kDegree, bool kCaps, bool kAdds, class Between>
HWY_NOINLINE PanelSums MultiplyIntoWeights(Product product, const float* scale, const float* origin, float cap,
                                           float* weights, const Between& between) {
  const float* added = weights;
  product.left_depth_step = 1;
  product.right_pitch = PanelPitch(kPanelRows);
  PanelSums sums;
  sums.fill(Zeros());
  int64_t key = 0;
  const auto take = [&]<int kKeys>() FOOTHILL_INLINE_LAMBDA {
    between();
    const auto dots = SumsOfTile<kKeys, kPanelVectors>(product, key, 0);
    FOOTHILL_UNROLL
    for (int line = 0; line < kKeys / kCellDepth; ++line) {
      FOOTHILL_UNROLL
      for (int vector = 0; vector < kPanelVectors; ++vector) {
        std::array<Floats, kCellDepth> parts;
        FOOTHILL_UNROLL
        for (int part = 0; part < kCellDepth; ++part) {
          const int index = line * kCellDepth + part;
          const Floats dot = dots[index][vector];
          const Floats term = kAdds ? Load(added + index * kScorePitch + vector * kLanes) : Zeros();
          const Floats offset = kAdds ? Load(origin + vector * kLanes) - term : Load(origin + vector * kLanes);
          const Floats factor = Load(scale + vector * kLanes);
          parts[part] = Exp2OfDegree<kDegree>(kCaps ? hn::MulSub(CapTanh(dot * factor), Splat(cap), offset)
                                                    : hn::MulSub(dot, factor, offset));
          if constexpr (kAdds) parts[part] = hn::IfThenElseZero(term != Splat(-kInfinity), parts[part]);
        }
        const Floats cells = MakeCells(parts);
        sums[vector] = kCellDepth == 2 ? AddPairs(sums[vector], cells) : sums[vector] + cells;
        Store(cells, weights + line * kScorePitch + vector * kLanes);
      }
    }
    key += kKeys;
    added += kKeys * kScorePitch;
    weights += kKeys / kCellDepth * kScorePitch;
  };
  while (product.rows - key >= 2 * kTileRows || key % 4 != 0) take.template operator()<kTileRows>();
  while (key < product.rows) take.template operator()<4>();
  return sums;
}

// Does the work of the product and of SoftmaxStep, or returns false with the rows as they were.
template <class Between>
bool TryDirectWeights(TaskRows& rows, const Scores& scores, const Product& product, const Between& between) {
  constexpr float kLargestSum = 0x1p32F;  // leaves float32 room to multiply by the values
  const int64_t first = scores.first_row;
  const bool adds =
      scores.keys.reads_masks() || rows.problem.modifiers.position_bias.distance != PositionBias::Distance::kNone;
  if (adds) WriteAddedTerms(rows, scores);
  PanelSums sums;
  WithSoftmaxDegree(rows.problem.input_type, [&]<int kDegree>() {
    const auto run = [&]<bool kCaps, bool kAdds>() {
      sums = MultiplyIntoWeights<kDegree, kCaps, kAdds>(product, &rows.scale[first], &rows.maximum[first], rows.cap,
                                                        scores.data, between);
    };
    if (rows.cap == 0) return adds ? run.template operator()<false, true>() : run.template operator()<false, false>();
    adds ? run.template operator()<true, true>() : run.template operator()<true, false>();
  });
  if (!hn::AllTrue(FloatTag(), sums[0] + sums[1] + sums[2] + sums[3] < Splat(kLargestSum))) return false;
  for (int64_t vector = 0, lane = first; vector < kPanelVectors; ++vector, lane += kLanes) {
    Store(Load(&rows.sum[lane]) + sums[vector], &rows.sum[lane]);
    Store(Splat(1), &rows.rescale[lane]);
  }
  return true;
}

// A whole panel whose rows have all met a key, inside the band. A key under the lowest bias does not count as met.
inline bool SuitsDirectWeights(const TaskRows& rows, const Scores& scores) {
  constexpr float kLowestMaximum = -0x1p100F;
  const KeyStep& keys = scores.keys;
  if (scores.rows <= kPanelRows - kLanes || keys.size() % 4 != 0 || keys.banded || rows.quantized) return false;
  const float* maxima = &rows.maximum[scores.first_row];
  const Floats sum = Load(maxima) + Load(maxima + kLanes) + Load(maxima + 2 * kLanes) + Load(maxima + 3 * kLanes);
  return hn::AllTrue(FloatTag(), Splat(kLowestMaximum) < sum);
}

#else

inline bool SuitsDirectWeights(const TaskRows&, const Scores&) { return false; }
inline bool TryDirectWeights(TaskRows&, const Scores&, const Product&, const auto&) { return false; }

#endif

}  // namespace foothill::cpu::FOOTHILL_TARGET
