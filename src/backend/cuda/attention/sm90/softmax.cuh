// The online softmax of a warp's 16 rows, in powers of two.
#pragma once

#include "backend/cuda/attention/rows.cuh"
#include "backend/cuda/attention/sm90/arguments.h"
#include "backend/cuda/tile/ptx_sm90.cuh"
#include "backend/cuda/tile/warp_sums.cuh"

namespace foothill::cuda::sm90 {

using Scores = WarpSums<2, kStepKeys>;
using PerStrip = std::array<float, 2>;

class Softmax {
 public:
  // A row's origin moves only once a weight would pass 2^kHeadroom, so most steps need neither shuffles nor a pass over
  // the sums. Returns whether any has moved, and then the factors for the sums. `scale` is positive.
  FOOTHILL_DEVICE bool MoveOrigins(Scores& scores, float scale, PerStrip& factors) {
    std::array<float, 4> chains = scores.tiles[0][0];
    scores.ForEach([&](float score, int strip, int index) {
      float& chain = chains[2 * strip + index % 2];
      if (index >= 2) chain = fmaxf(chain, score);
    });
    const PerStrip highest{fmaxf(chains[0], chains[1]) * scale, fmaxf(chains[2], chains[3]) * scale};
    const bool passes = highest[0] > origins_[0] + kHeadroom || highest[1] > origins_[1] + kHeadroom;
    if (__any_sync(kAllLanes, passes ? 1 : 0) == 0) return false;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < 2; ++strip) {
      float origin = fmaxf(highest[strip], __shfl_xor_sync(kAllLanes, highest[strip], 1));
      origin = fmaxf(fmaxf(origin, __shfl_xor_sync(kAllLanes, origin, 2)), origins_[strip]);
      factors[strip] = origin == -kInfinity ? 1 : ptx::Exp2(origins_[strip] - origin);
      origins_[strip] = origin;
      totals_[strip] *= factors[strip];
    }
    return true;
  }

  // Overwrites the scores with their weights.
  FOOTHILL_DEVICE void Weigh(Scores& scores, float scale) {
    const PerStrip origins{FiniteOrigin(origins_[0]), FiniteOrigin(origins_[1])};
    scores.ForEach([&](float& score, int strip, int /*index*/) {
      totals_[strip] += score = ptx::Exp2(fmaf(score, scale, -origins[strip]));
    });
  }

  // Or the compiler sums the weights after dropout, and holds them twice until then.
  FOOTHILL_DEVICE void FinishSumming() { ptx::Pin(totals_); }

  // For the whole warp.
  FOOTHILL_DEVICE RowTotal Total(int strip) const {
    const float total = totals_[strip] + __shfl_xor_sync(kAllLanes, totals_[strip], 1);
    return {origins_[strip], total + __shfl_xor_sync(kAllLanes, total, 2)};
  }

 private:
  static constexpr float kHeadroom = 8;

  PerStrip origins_{-kInfinity, -kInfinity};
  PerStrip totals_{};  // of this lane's weights alone
};

}  // namespace foothill::cuda::sm90
