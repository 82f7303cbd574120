// A step's two products for a warp's rows: on the tensor cores, or for float32 by plain multiply-adds.
//
// Only the first `features` of those in shared memory can differ from zero. The full kernels skip the rest.
#pragma once

#include "backend/cuda/attention/sm80/block_memory.cuh"

namespace foothill::cuda {

// Features are skipped so many at a time.
inline constexpr int kFeatureGroup = 64;

template <class V>
  requires(!V::kFloat)
FOOTHILL_DEVICE void AddProducts(const BlockMemory<V>& memory, int features, Scores<V>& scores) {
  FOOTHILL_UNROLLED
  for (int column = 0; column < V::kFeatures / 16; ++column) {
    if (V::kFull && column > 0 && 16 * column % kFeatureGroup == 0 && 16 * column >= features) break;
    std::array<Fragment, V::kStrips / 2> queries;
    FOOTHILL_UNROLLED
    for (int m = 0; m < V::kStrips / 2; ++m) queries[m] = memory.queries.AsRows(memory.FirstRow(2 * m), column);
    FOOTHILL_UNROLLED
    for (int n = 0; n < V::kKeys / 16; ++n) {
      const Fragment keys = memory.keys.AsColumns(16 * n, column);
      FOOTHILL_UNROLLED
      for (int m = 0; m < V::kStrips / 2; ++m) {
        ptx::Mma<V::kType>(scores.tiles[m][2 * n], queries[m], keys[0], keys[1]);
        ptx::Mma<V::kType>(scores.tiles[m][2 * n + 1], queries[m], keys[2], keys[3]);
      }
    }
  }
}

template <class V>
  requires(!V::kFloat)
FOOTHILL_DEVICE void AddValues(const BlockMemory<V>& memory, int features, Scores<V>& weights, Sums<V>& sums) {
  constexpr int kGroup = V::kFull ? kFeatureGroup : V::kFeatures;
  std::array<std::array<Fragment, V::kStrips / 2>, V::kKeys / 16> packed;
  FOOTHILL_UNROLLED
  for (int first = 0; first < V::kFeatures; first += kGroup) {
    if (first > 0 && first >= features) break;
    FOOTHILL_UNROLLED
    for (int part = 0; part < V::kKeys / 16; ++part) {
      FOOTHILL_UNROLLED
      for (int m = 0; first == 0 && m < V::kStrips / 2; ++m)
        packed[part][m] = weights.template Packed<V::kType>(m, part);
      FOOTHILL_UNROLLED
      for (int n = first / 16; n < (first + kGroup) / 16; ++n) {
        const Fragment values = memory.values.AsSummands(16 * part, n);
        FOOTHILL_UNROLLED
        for (int m = 0; m < V::kStrips / 2; ++m) {
          ptx::Mma<V::kType>(sums.tiles[m][2 * n], packed[part][m], values[0], values[1]);
          ptx::Mma<V::kType>(sums.tiles[m][2 * n + 1], packed[part][m], values[2], values[3]);
        }
      }
    }
  }
}

template <class V>
  requires V::kFloat
FOOTHILL_DEVICE void AddProducts(const BlockMemory<V>& memory, int features, Scores<V>& scores) {
  FOOTHILL_ROLLED
  for (int feature = 0; feature < Least(features, V::kFeatures); feature += 4) {
    scores.ForEach([&](float& score, int strip, int index) {
      const auto query = memory.queries.template At<4>(memory.OwnPlace(strip), feature);
      const auto key = memory.keys.template At<4>(scores.FirstColumn() + scores.ColumnStep(index), feature);
      FOOTHILL_UNROLLED
      for (int place = 0; place < 4; ++place) score = fmaf(query.elements[place], key.elements[place], score);
    });
  }
}

// The four lanes of a row pass their weights round. A weight of 0 adds nothing, so a hidden value may be NaN.
template <class V>
  requires V::kFloat
FOOTHILL_DEVICE void AddValues(const BlockMemory<V>& memory, int features, Scores<V>& weights, Sums<V>& sums) {
  FOOTHILL_ROLLED
  for (int distance = 0; distance < 4; ++distance) {
    FOOTHILL_UNROLLED
    for (int index = 0; index < Scores<V>::kPerLane; ++index) {
      const int key = (Lane() % 4 ^ distance) * 2 + weights.ColumnStep(index);
      std::array<float, V::kStrips> passed;
      FOOTHILL_UNROLLED
      for (int strip = 0; strip < V::kStrips; ++strip) {
        passed[strip] = __shfl_xor_sync(kAllLanes, weights.At(strip, index), distance);
      }
      FOOTHILL_UNROLLED
      for (int own = 0; own < Sums<V>::kPerLane; own += 2) {
        const int feature = sums.ColumnStep(own);
        if (feature > 0 && feature % kFeatureGroup == 0 && feature >= features) break;
        const auto values = memory.values.template At<2>(key, sums.FirstColumn() + feature);
        FOOTHILL_UNROLLED
        for (int place = 0; place < 2 * V::kStrips; ++place) {
          float& sum = sums.At(place / 2, own + place % 2);
          if (passed[place / 2] != 0) sum = fmaf(passed[place / 2], values.elements[place % 2], sum);
        }
      }
    }
  }
}

}  // namespace foothill::cuda
