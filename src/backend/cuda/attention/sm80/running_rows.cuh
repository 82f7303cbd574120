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
      const float origin = OriginFor(maxima_[strip]);
      FOOTHILL_UNROLLED
      for (int index = 0; index < Scores<V>::kPerLane; ++index) {
        totals_[strip] += scores.At(strip, index) = ptx::Exp2(fmaf(scores.At(strip, index), scale, -origin));
      }
    }
  }

  FOOTHILL_DEVICE void AddValues(const BlockMemory<V>& memory, const Scores<V>& weights) {
    FOOTHILL_UNROLLED
    for (int part = 0; part < V::kKeys / 16; ++part) {
      std::array<Fragment, V::kStrips / 2> packed;
      FOOTHILL_UNROLLED
      for (int m = 0; m < V::kStrips / 2; ++m) packed[m] = weights.template Packed<V::kType>(m, part);
      FOOTHILL_UNROLLED
      for (int n = 0; n < V::kFeatures / 16; ++n) {
        const Fragment values = memory.values.AsSummands(16 * part, n);
        FOOTHILL_UNROLLED
        for (int m = 0; m < V::kStrips / 2; ++m) {
          ptx::Mma<V::kType>(sums_.tiles[m][2 * n], packed[m], values[0], values[1]);
          ptx::Mma<V::kType>(sums_.tiles[m][2 * n + 1], packed[m], values[2], values[3]);
        }
      }
    }
  }

  // Writes the LSE, and leaves the outputs in place of the warp's queries.
  FOOTHILL_DEVICE void Finish(const AttentionArguments& arguments, BlockMemory<V>& memory) {
    const QueryTile& tile = memory.tile;
    const int heads = arguments.tiling.tile_heads;
    const DType type = V::kGeneral ? arguments.output_type : V::kType;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const int place = memory.FirstRow(strip) + Lane() / 4;
      const Row& row = memory.rows[place];
      float total = totals_[strip];
      total += __shfl_xor_sync(kAllLanes, total, 1);
      total += __shfl_xor_sync(kAllLanes, total, 2);
      // Steps that hide nothing weigh the rows of padding too.
      const bool empty = total == 0 || place >= tile.queries * heads;
      float factor = 1 / total;
      if (V::kGeneral && arguments.input_type == DType::kInt8) {
        factor *= WeightStep(arguments, row) * FactorAt(arguments.quantization.output_scales, row.head, 1);
      }
      FOOTHILL_UNROLLED
      for (int chunk = 0; chunk < V::kFeatures / kChunkFeatures; ++chunk) {
        const uint32_t pair =
            PackAs(type, sums_.At(strip, 2 * chunk) * factor, sums_.At(strip, 2 * chunk + 1) * factor);
        memory.queries.At(place, chunk).pairs[Lane() % 4] = empty ? 0 : pair;
      }
      if (arguments.lse.data == nullptr || place >= tile.written * heads) continue;
      if (Lane() % 4 == 0 && memory.first_value_feature == 0) {
        const int64_t at = arguments.lse.Offset(tile.sequence_index, row.head, tile.sequence.first_query + row.query);
        reinterpret_cast<float*>(arguments.lse.data)[at] =
            empty ? -kInfinity : (maxima_[strip] + log2f(total)) * std::numbers::ln2_v<float>;
      }
    }
  }

 private:
  using Sums = WarpSums<V::kStrips, V::kFeatures>;
  using PerStrip = std::array<float, V::kStrips>;

  // Until a row meets a key its maximum is -infinity, and subtracting that would give NaN.
  static FOOTHILL_DEVICE float OriginFor(float maximum) { return maximum == -kInfinity ? 0 : maximum; }

  FOOTHILL_DEVICE bool AnyRises(const PerStrip& maxima) const {
    bool rises = false;
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) rises = rises || maxima[strip] > maxima_[strip];
    return __any_sync(kAllLanes, rises ? 1 : 0) != 0;
  }

  FOOTHILL_DEVICE void RaiseMaxima(const PerStrip& maxima) {
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const float rescale = ptx::Exp2(maxima_[strip] - OriginFor(maxima[strip]));
      maxima_[strip] = maxima[strip];
      totals_[strip] *= rescale;
      FOOTHILL_UNROLLED
      for (int index = 0; index < Sums::kPerLane; ++index) sums_.At(strip, index) *= rescale;
    }
  }

  Sums sums_{};
  PerStrip maxima_;
  PerStrip totals_{};  // of this lane's weights alone
};

}  // namespace foothill::cuda
