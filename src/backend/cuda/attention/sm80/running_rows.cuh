// The online softmax of a warp's rows, and their weighted sums of values, all in registers.
#pragma once

#include "backend/cuda/attention/sm80/block_memory.cuh"

namespace foothill::cuda {

template <class V>
class RunningRows {
 public:
  FOOTHILL_DEVICE RunningRows() {
    FOOTHILL_UNROLLED
    for (float& maximum : maxima_) maximum = -kInfinity;
  }

  // Overwrites the scores with their weights. `scale` is positive, and takes a score to powers of two.
  FOOTHILL_DEVICE void Weigh(Scores<V>& scores, float scale) {
    PerStrip maxima;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      float highest = scores.At(strip, 0);
      FOOTHILL_UNROLLED
      for (int index = 1; index < Scores<V>::kPerLane; ++index) highest = fmaxf(highest, scores.At(strip, index));
      highest = fmaxf(highest, __shfl_xor_sync(kAllLanes, highest, 1));
      highest = fmaxf(highest, __shfl_xor_sync(kAllLanes, highest, 2));
      maxima[strip] = fmaxf(maxima_[strip], highest * scale);
    }
    // Late steps seldom raise a maximum. This runs at most once, but ptxas would turn an `if` into predicates, which
    // save no issue slots, and then spill.
    while (AnyRises(maxima)) RaiseMaxima(maxima);

    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const float origin = FiniteOrigin(maxima_[strip]);
      FOOTHILL_UNROLLED
      for (int index = 0; index < Scores<V>::kPerLane; ++index) {
        totals_[strip] += scores.At(strip, index) = ptx::Exp2(fmaf(scores.At(strip, index), scale, -origin));
      }
    }
  }

  // For the whole warp.
  FOOTHILL_DEVICE RowTotal Total(int strip) const {
    const float total = totals_[strip] + __shfl_xor_sync(kAllLanes, totals_[strip], 1);
    return {maxima_[strip], total + __shfl_xor_sync(kAllLanes, total, 2)};
  }

  Sums<V> sums{};

 private:
  using PerStrip = std::array<float, V::kStrips>;

  FOOTHILL_DEVICE bool AnyRises(const PerStrip& maxima) const {
    bool rises = false;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) rises = rises || maxima[strip] > maxima_[strip];
    return __any_sync(kAllLanes, rises ? 1 : 0) != 0;
  }

  FOOTHILL_DEVICE void RaiseMaxima(const PerStrip& maxima) {
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const float rescale = ptx::Exp2(maxima_[strip] - FiniteOrigin(maxima[strip]));
      maxima_[strip] = maxima[strip];
      totals_[strip] *= rescale;
      FOOTHILL_UNROLLED
      for (int index = 0; index < Sums<V>::kPerLane; ++index) sums.At(strip, index) *= rescale;
    }
  }

  PerStrip maxima_;
  PerStrip totals_{};  // of this lane's weights alone
};

}  // namespace foothill::cuda
