// Flash attention for sm_80 and later. A step's values arrive while its scores are multiplied, and the next step's keys
// while its values are.
#pragma once

#include "backend/cuda/attention/sm80/loads.cuh"
#include "backend/cuda/attention/sm80/products.cuh"
#include "backend/cuda/attention/sm80/results.cuh"
#include "backend/cuda/attention/step_rules.cuh"

namespace foothill::cuda {

// Blocks are numbered by tile, then by split of its steps, then by slice of the values.
template <class V>
class TileAttention {
 public:
  FOOTHILL_DEVICE explicit TileAttention(const AttentionArguments& arguments)
      : arguments_(arguments), load_(arguments) {
    const int slices = V::kGeneral ? arguments.tiling.value_slices : 1;
    const int splits = V::kFull ? arguments.splits.count : 1;
    const QueryTile tile = LocateTile(arguments, Block() / slices / splits, arguments.tiling.head_groups);
    if (Thread() < V::kRows) memory_.rows[Thread()] = DescribeRow<V::kFull>(arguments, tile, Thread());
    memory_.poisoned[Thread()] = {};
    if (Thread() == 0) {
      memory_.tile = tile;
      memory_.first_value_feature = Block() % slices * V::kFeatures;
      TakeShareOfSteps(Block() / slices % splits, splits);
      load_.FindHead();
    }
    __syncthreads();
  }

  FOOTHILL_DEVICE void Run() {
    RunningRows<V> running;
    int entry = WarpUniform(EntryAt(0));
    if (entry != kNoEntry) {
      load_.Queries(0);
      load_.FindTokens(FirstKey(entry), 0);
      if (V::kFull) __syncthreads();
      load_.Keys(FirstKey(entry), 0, 0);
    }
    for (int turn = 0; entry != kNoEntry; ++turn) {
      ptx::WaitForCopies();
      __syncthreads();  // the keys are here, and the last values are used
      entry = Step(turn, entry, EntryAt(turn + 1), running);
    }
    if (V::kFull && arguments_.splits.count > 1) {
      StoreSplit(arguments_, memory_, running);
    } else {
      StoreResults(arguments_, memory_, running);
    }
  }

 private:
  using Rules = StepRules<V::kStrips, V::kKeys>;
  static constexpr int kNoEntry = -1;

  FOOTHILL_DEVICE void TakeShareOfSteps(int split, int splits) {
    QueryTile& tile = memory_.tile;
    const int32_t* const list = arguments_.lists.data != nullptr ? arguments_.lists.List(tile.list) : nullptr;
    const int steps = list != nullptr ? list[0] : tile.steps;
    const int first = split * (steps / splits) + Least(split, steps % splits);
    tile.first_step += first;
    tile.steps = steps / splits + (split < steps % splits ? 1 : 0);
    memory_.entries = list != nullptr ? list + 1 + first : nullptr;
  }

  // In the form of StepLists.
  FOOTHILL_DEVICE int EntryAt(int turn) const {
    if (turn >= memory_.tile.steps) return kNoEntry;
    return arguments_.lists.data != nullptr ? memory_.entries[turn] : 2 * (memory_.tile.first_step + turn);
  }
  static FOOTHILL_DEVICE int FirstKey(int entry) { return (entry >> 1) * V::kKeys; }
  static FOOTHILL_DEVICE bool IsMasked(int entry) { return (entry & 1) != 0; }

  // Returns `next`, which may still be on its way from memory when the step starts.
  FOOTHILL_DEVICE int Step(int turn, int entry, int next, RunningRows<V>& running) {
    const int first_key = FirstKey(entry);
    load_.Values(first_key, turn);
    if (next != kNoEntry) load_.FindTokens(FirstKey(next), turn + 1);
    Scores<V> scores{};
    AddProducts(memory_, arguments_.key_size, scores);
    const bool sliced = V::kGeneral && arguments_.key_size > V::kFeatures;
    for (int feature = V::kFeatures; sliced && feature < arguments_.key_size; feature += V::kFeatures) {
      __syncthreads();
      load_.Queries(feature);
      load_.Keys(first_key, turn, feature);
      ptx::WaitForCopies();
      __syncthreads();
      AddProducts(memory_, arguments_.key_size - feature, scores);
    }

    const KeyRange seen = memory_.tile.seen_by_all;
    const bool banded = first_key < seen.begin || first_key + V::kKeys > seen.end;
    const bool biased = V::kFull && arguments_.modifiers.bias.present();
    const bool hides = WarpUniform(banded || biased || IsMasked(entry) ? 1 : 0) != 0;
    next = WarpUniform(next);
    ptx::WaitForCopies();
    bool poisons = false;
    if constexpr (!V::kFloat) poisons = hides && OwnValuesArePoisoned(memory_);
    const int poisoned = __syncthreads_or(poisons ? 1 : 0);  // the values are here, and the keys are used
    if (next != kNoEntry) {
      if (sliced) load_.Queries(0);
      load_.Keys(FirstKey(next), turn + 1, 0);
    }

    const bool plain = (!V::kFull || arguments_.plain) && !hides;
    if (!plain) ApplyRules(entry, hides, WarpUniform(poisoned) != 0, scores);
    running.Weigh(scores, plain ? arguments_.scale : 1);
    if (V::kFull && arguments_.dropout.present()) RulesOf(entry, scores).Drop();
    if (V::kGeneral && !V::kFloat && arguments_.input_type == DType::kInt8) Quantize(scores);
    AddValues(memory_, memory_.ValueFeatures(arguments_), scores, running.sums);
    return next;
  }

  FOOTHILL_DEVICE Rules RulesOf(int entry, Scores<V>& scores) const {
    return {arguments_, &memory_.rows[memory_.FirstRow(0)], {FirstKey(entry)}, scores};
  }

  FOOTHILL_DEVICE void ApplyRules(int entry, bool hides, bool poisoned, Scores<V>& scores) {
    const QueryTile& tile = memory_.tile;
    BiasStaging& staging = memory_.staging[Warp()];
    Rules rules = RulesOf(entry, scores);
    if constexpr (V::kFull) {
      rules.template Modify<V::kType>(tile.sequence_index, tile.sequence.keys, IsMasked(entry), staging);
    } else {
      rules.ScaleAndMask(tile.sequence_index, IsMasked(entry), staging);
    }
    if (hides) rules.HideOutsideBands();
    if constexpr (!V::kFloat) {
      if (poisoned) TakeOutPoison(memory_, scores);
    }
  }

  FOOTHILL_DEVICE void Quantize(Scores<V>& weights) const {
    FOOTHILL_UNROLLED
    for (int strip = 0; strip < V::kStrips; ++strip) {
      const float steps_per_unit = 1 / WeightStep(arguments_, memory_.rows[memory_.OwnPlace(strip)]);
      FOOTHILL_UNROLLED
      for (int index = 0; index < Scores<V>::kPerLane; ++index) {
        weights.At(strip, index) = rintf(fminf(weights.At(strip, index) * steps_per_unit, 127));
      }
    }
  }

  const AttentionArguments& arguments_;
  BlockMemory<V>& memory_ = BlockMemory<V>::Get();
  TileLoads<V> load_;
};

template <class V>
__global__ void __launch_bounds__(V::kThreads) Attend(const __grid_constant__ AttentionArguments arguments) {
  if (V::kGeneral && arguments.wanted_tiles != nullptr && arguments.wanted_tiles[Block()] == 0) return;
  TileAttention<V>(arguments).Run();
}

template <class V>
cudaError_t LaunchVariant(const AttentionArguments& arguments, cudaStream_t stream) {
  static_assert(sizeof(BlockMemory<V>) <= 99 << 10, "the most that a block gets on sm_86 and sm_89");
  const int64_t blocks = arguments.tiling.Blocks() * arguments.splits.count;
  return Launch(Attend<V>, {blocks, V::kThreads, sizeof(BlockMemory<V>)}, stream, arguments);
}

template <const TileShape& kShape>
cudaError_t LaunchHalfShape(const AttentionArguments& arguments, cudaStream_t stream) {
  return arguments.input_type == DType::kBfloat16 ? LaunchVariant<Variant<DType::kBfloat16, kShape>>(arguments, stream)
                                                  : LaunchVariant<Variant<DType::kFloat16, kShape>>(arguments, stream);
}

}  // namespace foothill::cuda
