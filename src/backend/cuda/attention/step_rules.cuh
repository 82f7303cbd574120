// Applies the modifiers, the masks and dropout to a warp's scores of one step, in every forward kernel.
#pragma once

#include "backend/cuda/attention/masks.cuh"

namespace foothill::cuda {

// The step's keys come in kRuns runs, which need not be neighbours.
template <int kStrips, int kKeys, int kRuns = 1>
class StepRules {
 public:
  using Scores = WarpSums<kStrips, kKeys>;

  // `rows` are the warp's.
  FOOTHILL_DEVICE StepRules(const AttentionArguments& arguments, const Row* rows, std::array<int, kRuns> first_keys,
                            Scores& scores)
      : arguments_(arguments), rows_(rows), first_keys_(first_keys), scores_(scores) {}

  // Takes dot products of kType to scores in powers of two, with all but the band. `masked` is the step's verdict.
  template <DType kType, bool kCapIsSmall = false>
  FOOTHILL_DEVICE void Modify(int sequence, int keys, bool masked, BiasStaging& staging) {
    const auto& [row_scales, head_scales, soft_cap, alibi, bias] = arguments_.modifiers;
    scores_.ForEach([&](float& score, int strip, int /*index*/) { score *= OwnRow(strip).scale; });
    if (soft_cap != 0) Cap<kType == DType::kFloat32, kCapIsSmall>(soft_cap * kLog2E);
    if (alibi.distance != PositionBias::Distance::kNone) AddAlibi(alibi.distance == PositionBias::Distance::kSqrt);

    bool stages_bias = bias.present();
    if constexpr (IsHalf(kType)) {
      if (arguments_.bias_in_pairs && Greatest(first_keys_[0], first_keys_[kRuns - 1]) + kRunKeys <= keys) {
        AddBiasPairs<kType>(bias.values, sequence);
        stages_bias = false;
      }
    }
    if (!masked && !stages_bias) return;
    AddStaged(scores_, staging, [&](int strip, int column) {
      const Row* const rows = rows_ + 8 * strip;
      const int key = KeyAt(column);
      StageTokenMask(
          arguments_.mask, masked && arguments_.mask.present(), sequence, rows->head,
          [&](int row) -> const Row& { return rows[row]; }, key, staging);
      if (stages_bias) StageBias(arguments_.modifiers.bias, sequence, rows, key, staging);
      if (masked && arguments_.blocks.present) StageBlocks(arguments_.blocks, sequence, rows, key, staging);
    });
  }

  // The same for a plain kernel.
  FOOTHILL_DEVICE void ScaleAndMask(int sequence, bool masked, BiasStaging& staging) {
    scores_.ForEach([&](float& score, int /*strip*/, int /*index*/) { score *= arguments_.scale; });
    if (!masked) return;
    AddStaged(scores_, staging, [&](int strip, int column) {
      const Row* const rows = rows_ + 8 * strip;
      StagePlainMasks(
          arguments_, sequence, rows->head, [&](int row) -> const Row& { return rows[row]; }, KeyAt(column), staging);
    });
  }

  // Also hides what lies past the last key.
  FOOTHILL_DEVICE void HideOutsideBands() {
    ForEachRun([&](const Row& row, int own_key, const auto& at) {
      const auto into_band = static_cast<unsigned>(own_key - row.band.begin);  // wraps round before the band
      const auto width = static_cast<unsigned>(Greatest(row.band.end - row.band.begin, 0));
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerRun; ++index) {
        at(index) = into_band + Scores::ColumnStep(index) < width ? at(index) : -kInfinity;
      }
    });
  }

  // For the weights, once they have been summed.
  FOOTHILL_DEVICE void Drop() {
    ForEachRun([&](const Row& row, int own_key, const auto& at) {
      const DropoutRow bits = row.dropout;
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerRun; index += 2) {
        DropPair(arguments_.dropout, bits, own_key + Scores::ColumnStep(index), at(index), at(index + 1));
      }
    });
  }

 private:
  static_assert(kRuns <= 2);
  static constexpr int kRunKeys = kKeys / kRuns;
  static constexpr int kPerRun = Scores::kPerLane / kRuns;

  FOOTHILL_DEVICE const Row& OwnRow(int strip) const { return rows_[8 * strip + Lane() / 4]; }

  FOOTHILL_DEVICE int KeyAt(int column) const {
    return (column < kRunKeys ? first_keys_[0] : first_keys_[kRuns - 1]) + column % kRunKeys;
  }

  // Calls visit(row, this lane's first key, at), where at(index) is the score of that key plus ColumnStep(index).
  template <class Visit>
  FOOTHILL_DEVICE void ForEachRun(const Visit& visit) {
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < kStrips; ++strip) {
      FOOTHILL_UNROLLED
      for (int run = 0; run < kRuns; ++run) {
        visit(OwnRow(strip), first_keys_[run] + Scores::FirstColumn(),
              [&](int index) -> float& { return scores_.At(strip, run * kPerRun + index); });
      }
    }
  }

  template <bool kExact, bool kSmall>
  FOOTHILL_DEVICE void Cap(float cap) {
    const float inverse = __fdividef(1, cap);
    scores_.ForEach([&](float& score, int /*strip*/, int /*index*/) {
      score = cap * (kSmall ? TanhOfExp(score * (2 * kLog2E * inverse)) : Tanh<kExact>(score * inverse));
    });
  }

  FOOTHILL_DEVICE void AddAlibi(bool root) {
    ForEachRun([&](const Row& row, int own_key, const auto& at) {
      const auto own_distance = static_cast<float>(row.alibi_origin - own_key);
      const float slope = row.slope;
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerRun; ++index) {
        const float distance = fabsf(own_distance - static_cast<float>(Scores::ColumnStep(index)));
        at(index) = fmaf(slope, root ? ptx::Sqrt(distance) : distance, at(index));
      }
    });
  }

  // A lane's neighbouring scores take one word of the bias, with no trip through shared memory.
  template <DType kType>
  FOOTHILL_DEVICE void AddBiasPairs(const HeadsView& view, int sequence) {
    ForEachRun([&](const Row& row, int own_key, const auto& at) {
      if (row.band.begin >= row.band.end) return;
      const auto* const words =
          reinterpret_cast<const uint32_t*>(view.data + 2 * (view.Offset(sequence, row.head, row.query) + own_key));
      FOOTHILL_UNROLLED
      for (int index = 0; index < kPerRun; index += 2) {
        const uint32_t pair = words[Scores::ColumnStep(index) / 2];
        at(index) = WithBias(at(index), InPowersOfTwo(FromBits(pair & 0xFFFF, kType)));
        at(index + 1) = WithBias(at(index + 1), InPowersOfTwo(FromBits(pair >> 16, kType)));
      }
    });
  }

  const AttentionArguments& arguments_;
  const Row* rows_;
  std::array<int, kRuns> first_keys_;
  Scores& scores_;
};

}  // namespace foothill::cuda
