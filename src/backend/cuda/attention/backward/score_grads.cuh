// Turns a warp's dots into what the sums need: those of q and k into the weights Z * P, and those of dout and v into
// dX.
#pragma once

#include "backend/cuda/attention/backward/warp_scores.cuh"

namespace foothill::cuda::backward {

enum class Derivative : uint8_t {
  kFast,   // dX, with a tanh that is good enough for 16-bit types
  kExact,  // dX
  kBias,   // dS
};

template <bool kForKeys, int kColumns>
class ScoreGrads {
 public:
  using Places = WarpScores<kForKeys, kColumns>;
  using Sums = Places::Sums;

  // For the whole warp. The verdict is that on its own square.
  FOOTHILL_DEVICE ScoreGrads(const Arguments& arguments, const Places& places, const QueryFacts& facts, int verdict)
      : arguments_(arguments), places_(places), facts_(facts), visible_(places.Visible(arguments, verdict)) {
    if (arguments.dropout.present()) kept_ = places.KeptByDropout(arguments.dropout, facts);
  }

  template <Derivative kDerivative>
  FOOTHILL_DEVICE void Apply(Sums& weights, Sums& grads) {
    if (kDerivative == Derivative::kFast && arguments_.plain) {
      WeighPlain(weights);
      DifferentiatePlain(weights, grads);
    } else {
      ApplyModified<kDerivative>(weights, grads);
    }
    Hide(weights, grads);
  }

  // The parts of Apply, for a kernel that weighs while the second dots are under way.

  FOOTHILL_DEVICE void WeighPlain(Sums& weights) const {
    weights.ForEach([&](float& weight, int strip, int index) {
      weight = ptx::Exp2(fmaf(weight, arguments_.scale_to_powers, -Fact(facts_.origins, strip, index)));
    });
  }

  FOOTHILL_DEVICE void DifferentiatePlain(Sums& weights, Sums& grads) const {
    grads.ForEach([&](float& grad, int strip, int index) {
      grad = weights.At(strip, index) * (grad - Fact(facts_.deltas, strip, index));
    });
  }

  // Each modifier is a pass of its own, which holds few registers and costs nothing where it is absent.
  template <Derivative kDerivative>
  FOOTHILL_DEVICE void ApplyModified(Sums& weights, Sums& grads) {
    [[maybe_unused]] const auto& [no_row_scales, no_head_scales, cap, alibi, bias] = arguments_.modifiers;
    if (arguments_.dropout.present()) Drop(grads);
    grads.ForEach([&](float& grad, int strip, int index) { grad -= Fact(facts_.deltas, strip, index); });
    if (cap != 0) {
      Cap<kDerivative>(weights, grads);
    } else {
      weights.ForEach([&](float& score, int /*strip*/, int /*index*/) { score *= arguments_.scale_to_powers; });
    }
    if (alibi.distance != PositionBias::Distance::kNone) AddDistances(alibi, weights);
    if (bias.present()) AddBias(bias, weights);
    weights.ForEach([&](float& weight, int strip, int index) {
      // Under a huge bias, the LSE's rounding alone could overflow a weight.
      const float power = weight - Fact(facts_.origins, strip, index);
      weight = ptx::Exp2(power > 0 ? 0 : power);
      grads.At(strip, index) *= weight;
    });
    if (kForKeys && arguments_.dropout.present()) Drop(weights);
  }

  // A choice and not a product, so that NaN goes too.
  FOOTHILL_DEVICE void Hide(Sums& weights, Sums& grads) const {
    if (__any_sync(kAllLanes, visible_ != ~0U ? 1 : 0) == 0) return;
    grads.ForEach([&](float& grad, int strip, int index) {
      const bool visible = (visible_ & Places::Bit(strip, index)) != 0;
      grad = visible ? grad : 0;
      if (kForKeys) weights.At(strip, index) = visible ? weights.At(strip, index) : 0;
    });
  }

 private:
  struct alignas(8) Neighbours {
    std::array<float, 2> values;
  };

  FOOTHILL_DEVICE float Fact(const std::array<float, kPanelRows>& of_rows, int strip, int index) const {
    if (!kForKeys) return of_rows[places_.QueryRow(strip, index)];
    const Neighbours both = *reinterpret_cast<const Neighbours*>(&of_rows[places_.QueryRow(strip, index / 2 * 2)]);
    return both.values[index % 2];
  }

  FOOTHILL_DEVICE void Drop(Sums& sums) const {
    sums.ForEach([&](float& sum, int strip, int index) {
      sum *= (kept_ & Places::Bit(strip, index)) != 0 ? arguments_.dropout.scale : 0;
    });
  }

  template <Derivative kDerivative>
  FOOTHILL_DEVICE void Cap(Sums& scores, Sums& grads) const {
    scores.ForEach([&](float& score, int strip, int index) {
      const float ratio = Tanh < kDerivative != Derivative::kFast > (score * arguments_.scale_over_cap);
      score = ratio * arguments_.cap_in_powers;
      if (kDerivative != Derivative::kBias) grads.At(strip, index) *= fmaf(-ratio, ratio, 1);
    });
  }

  FOOTHILL_DEVICE void AddDistances(const PositionBias& alibi, Sums& scores) const {
    const Panel& panel = places_.panel();
    const float slope = SlopeOf(alibi, panel.sequence, places_.query_head());
    const auto first = static_cast<float>(int64_t{places_.Other(0)} - panel.diagonal - places_.Row(0));
    scores.ForEach([&](float& score, int strip, int index) {
      score = fmaf(slope, fabsf(first + static_cast<float>(Sums::ColumnStep(index) - 8 * strip)), score);
    });
  }

  // Only the bias of a visible score is read, since the others may lie outside the tensor.
  FOOTHILL_DEVICE void AddBias(const TokenMask& bias, Sums& scores) {
    const HeadsView& view = bias.values;
    const int64_t row_stride = kForKeys ? view.feature_stride : view.token_stride;
    const int64_t column_stride = kForKeys ? view.token_stride : view.feature_stride;
    int64_t first = view.Offset(places_.panel().sequence, places_.query_head(), places_.Query(0, 0)) +
                    places_.Key(0, 0) * view.feature_stride;
    FOOTHILL_ROLLED
    for (int batch = 0; batch < Sums::kPerLane; batch += 4) {
      std::array<float, 8> added;
      std::array<uint32_t, 8> bits{};  // all loaded before any is used, so that they travel together
      FOOTHILL_UNROLLED
      for (int at = 0; at < 8; ++at) {
        if ((visible_ >> batch & Places::Bit(at / 4, at % 4)) == 0) continue;
        const int64_t offset = first + at / 4 * 8 * row_stride + Sums::ColumnStep(at % 4) * column_stride;
        bits[at] = LoadBits(view.data, offset, bias.type);
      }
      first += Sums::ColumnStep(4) * column_stride;
      FOOTHILL_UNROLLED
      for (int at = 0; at < 8; ++at) {
        added[at] = InPowersOfTwo(FromBits(bits[at], bias.type));
        if (added[at] == -kInfinity) visible_ &= ~(Places::Bit(at / 4, at % 4) << batch);
      }
      scores.ForEach([&](float& score, int strip, int index) {
        if (index / 4 * 4 == batch) score += added[4 * strip + index % 4];  // registers take only constant indices
      });
    }
  }

  const Arguments& arguments_;
  const Places places_;
  const QueryFacts& facts_;
  uint32_t visible_;
  uint32_t kept_ = 0;
};

// What the fast kernels put in place of a bad row of the other side, as two numbers of either 16-bit type. A bad key
// gets NaN for its value, which reaches just the scores that see it. A bad query's origin is NaN already.
template <bool kForKeys>
constexpr uint32_t BadRowFilling(int input) {
  return !kForKeys && input == 1 ? 0x7FFF7FFF : 0;
}

// Makes sums into a gradient. Rows of padding take part in the products, and may have met NaN.
template <int kFeatures>
FOOTHILL_DEVICE void FinishSums(const Panel& panel, int first_row, float factor, WarpSums<2, kFeatures>& sums) {
  const int rows = panel.rows - first_row - Lane() / 4;
  sums.ForEach([&](float& sum, int strip, int /*index*/) { sum = 8 * strip < rows ? sum * factor : 0; });
}

}  // namespace foothill::cuda::backward
