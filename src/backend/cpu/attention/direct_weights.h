// The softmax needs a row's maximum only to keep its weights in range, and the maximum so far nearly always does
// that. So a step may turn scores into weights as they leave the tile, and start again if a weight came out huge.
#pragma once

#include "backend/cpu/attention/softmax.h"
#include "backend/cpu/tile/tile.h"

namespace foothill::cpu::FOOTHILL_TARGET {

// It takes 32 registers, and an exponential that overflows to infinity.
#if HWY_TARGET <= HWY_AVX3 && FOOTHILL_CELL_DEPTH <= 2 && !defined(FOOTHILL_AMX)

inline constexpr int kPanelVectors = kPanelRows / kLanes;
using PanelSums = std::array<Floats, kPanelVectors>;

template <int kDegree, class Between>
HWY_NOINLINE PanelSums MultiplyIntoWeights(Product product, const float* scale, const float* origin, float* weights,
                                           int64_t pitch, const Between& between) {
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
          parts[part] = Exp2OfDegree<kDegree>(hn::MulSub(
              dots[line * kCellDepth + part][vector], Load(scale + vector * kLanes), Load(origin + vector * kLanes)));
        }
        const Floats cells = MakeCells(parts);
        sums[vector] = kCellDepth == 2 ? AddPairs(sums[vector], cells) : sums[vector] + cells;
        Store(cells, weights + line * pitch + vector * kLanes);
      }
    }
    key += kKeys;
    weights += kKeys / kCellDepth * pitch;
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
  PanelSums sums;
  WithSoftmaxDegree(rows.problem.input_type, [&]<int kDegree>() {
    sums = MultiplyIntoWeights<kDegree>(product, &rows.scale[first], &rows.maximum[first], scores.data, scores.pitch,
                                        between);
  });
  if (!hn::AllTrue(FloatTag(), sums[0] + sums[1] + sums[2] + sums[3] < Splat(kLargestSum))) return false;
  for (int64_t vector = 0, lane = first; vector < kPanelVectors; ++vector, lane += kLanes) {
    Store(Load(&rows.sum[lane]) + sums[vector], &rows.sum[lane]);
    Store(Splat(1), &rows.rescale[lane]);
  }
  return true;
}

// A whole panel whose rows have all met a key, and a step whose scores need no change.
inline bool SuitsDirectWeights(const TaskRows& rows, const Scores& scores) {
  const KeyStep& keys = scores.keys;
  if (scores.rows <= kPanelRows - kLanes || keys.size() % 4 != 0 || keys.banded || keys.masked || rows.quantized ||
      !rows.only_scaled) {
    return false;
  }
  const float* maxima = &rows.maximum[scores.first_row];
  const Floats sum = Load(maxima) + Load(maxima + kLanes) + Load(maxima + 2 * kLanes) + Load(maxima + 3 * kLanes);
  return hn::AllTrue(FloatTag(), Splat(-kInfinity) < sum);
}

#else

inline bool SuitsDirectWeights(const TaskRows&, const Scores&) { return false; }
inline bool TryDirectWeights(TaskRows&, const Scores&, const Product&, const auto&) { return false; }

#endif

}  // namespace foothill::cpu::FOOTHILL_TARGET
